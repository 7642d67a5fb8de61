import os
import socket
import subprocess
import sys
import time

import pytest

from eagle_rag.config.models import Llm
from eagle_rag.errors import Unavailable
from eagle_rag.models import language_model
from tests.api.serving import serving
from tests.extras import needs

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def llm(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    url = f"http://127.0.0.1:{port}/v1"
    settings = Llm(
        provider="openai",
        model=MODEL,
        base_url=url,
        max_tokens=40,
        timeout=400,
        extra_body={"temperature": 0},
    )
    llm, log = language_model(settings), tmp_path / "server.log"
    # One thread, since several that wait for one another crawl on a busy machine.
    variables = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=variables) as server,
    ):
        try:
            while True:
                assert server.poll() is None, log.read_text()
                try:
                    llm.probe()
                    break
                except Unavailable:
                    time.sleep(0.5)
            yield settings.model_dump(exclude_unset=True)
        finally:
            server.kill()


@needs("accelerate")
@pytest.mark.timeout(900)
def test_a_real_model_that_cannot_use_tools_still_ends_with_an_answer(llm):
    with serving(llm=llm) as api:
        api.add("The warranty of the kettle lasts seven years.", name="kettle.txt")
        question = {"query": "How long does the warranty of the kettle last?"}
        answer = api.post("/query", json=question, timeout=600).json()
    print(answer)
    assert "seven years" in answer["answer"] or "7 years" in answer["answer"]
    assert [citation["name"] for citation in answer["citations"]] == ["kettle.txt"]
    assert answer["generated"] or answer["degraded"]
