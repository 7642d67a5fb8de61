"""schemathesis makes requests from the OpenAPI schema, valid and not. None may get a 500."""

import os
import subprocess
import sys

import pytest

from tests import samples
from tests.api.serving import serving
from tests.extras import needs

EXAMPLES = os.environ.get("EAGLE_RAG_TEST_EXAMPLES", "5")


@needs("schemathesis")
@pytest.mark.timeout(1800)
def test_no_request_gets_a_500_or_an_undocumented_reply(database, inbox, tmp_path):
    # No job runs, so no URL that it makes up is fetched; and no folder is allowed.
    with serving(server={"admin_key": (key := "k" * 24)}) as api:
        (sent,) = api.rag.ingest(samples.pdf(inbox / "a.pdf", ["# Care\nDescale it."]))
        api.rag.runner.stop()
        api.rag.runner.start = lambda: None
        api.rag.wait = lambda receipts, *_, **__: receipts
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"query.follow" = false\n"path.job_id" = "{sent.job_id}"\n'
        )
        checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
        phases = (
            "examples,coverage,fuzzing" if "EAGLE_RAG_TEST_EXAMPLES" in os.environ else "fuzzing"
        )
        words = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.address}/openapi.json"]
        words += ["-H", f"Authorization: Bearer {key}", "--checks", checks, "--phases", phases]
        words += ["--max-examples", EXAMPLES, "--seed", "1", "--generation-database", "none"]
        words += ["--exclude-path", "/admin/logs", "--suppress-health-check", "all"]  # endless
        done = subprocess.run(words, capture_output=True, encoding="utf-8")
        print(done.stdout[-6000:])
        assert done.returncode == 0, done.stderr
        assert "Tested: 0" not in done.stdout and "Tested:" in done.stdout
