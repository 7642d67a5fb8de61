"""schemathesis makes requests from the OpenAPI schema, valid and not. None may get a 500."""

import os
import re
import subprocess
import sys

import pytest

from tests import samples
from tests.api.serving import serving
from tests.extras import needs

# Set this, as to 100, for a thorough run that also tries the bounds of each field.
EXAMPLES = os.environ.get("EAGLE_RAG_TEST_EXAMPLES")
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"


@needs("schemathesis")
@pytest.mark.timeout(1800)
def test_no_request_gets_a_500_or_an_undocumented_reply(database, inbox, tmp_path):
    with serving(server={"admin_key": (key := "k" * 24)}) as api:
        (sent,) = api.rag.ingest(samples.pdf(inbox / "a.pdf", ["# Care\nDescale it."]))
        # From here on no job runs, so no URL that it makes up is fetched.
        api.rag.runner.stop()
        api.rag.runner.start = lambda: None
        api.rag.wait = lambda receipts, *_, **__: receipts
        # With made-up values for these, most requests would end at the first check.
        real = {"path.document_id": sent.document_id, "path.job_id": sent.job_id}
        real |= {"query.plugin_namespace": "core", "query.follow": "false"}
        lines = [f'"{name}" = "{value}"' for name, value in real.items()]
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
        words = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.address}/openapi.json"]
        words += ["-H", f"Authorization: Bearer {key}", "--checks", CHECKS, "--seed", "1"]
        words += ["--phases", "examples,coverage,fuzzing" if EXAMPLES else "fuzzing"]
        words += ["--max-examples", EXAMPLES or "4", "--generation-database", "none"]
        words += ["--suppress-health-check", "all", "--request-timeout", "60"]
        # One never ends, and it cannot make a ZIP file for the other.
        words += ["--exclude-path", "/admin/logs", "--exclude-path", "/admin/restore"]
        # These would call a provider.
        words += ["--exclude-path-regex", "^/admin/language-model"]
        done = subprocess.run(words, capture_output=True, encoding="utf-8")
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) > 50
