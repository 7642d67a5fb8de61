"""Nothing leaves the machine, whichever library would send it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from eagle_rag import Settings
from eagle_rag.config.models import TextEmbedding
from eagle_rag.config.sources import Urls
from eagle_rag.models import pull
from eagle_rag.sources.web import browser
from tests.offline import sealed
from tests.servers import missing
from tests.sources.sites import Site


def bare_environment():
    """Without what this process has set, and without `CI`, where ONNX Runtime keeps quiet."""
    kept = {name: os.environ[name] for name in ("PATH", "EAGLE_RAG_HOME")}
    return kept | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}


@pytest.fixture
def owner(tmp_path):
    """The environment of a user who has only the default models."""
    if not sealed.can_seal():
        missing("Linux with iproute2 and user namespaces")
    list(pull(Settings(), None))  # the only downloads that are allowed
    (tmp_path / "owner").mkdir()
    caches = {name: getattr(constants, name) for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE")}
    return bare_environment() | {"HOME": str(tmp_path / "owner"), **caches}


def left_in(folder):
    """The files in a user's folder, but for the desktop's caches."""
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path) for path in files if not {"dconf", "fontconfig"} & set(path.parts))


def test_the_watch_sees_look_ups_and_connections(owner):
    code = """if True:
        import contextlib, socket
        with socket.create_server(("192.0.2.1", 0)) as own:  # here, every address is loopback
            socket.create_connection(own.getsockname()).close()
        with contextlib.suppress(OSError):
            socket.gethostbyname("own.invalid")"""
    seen = sealed.attempts(sys.executable, "-c", code, env=owner)
    assert {"look-up of own.invalid", "packet to 192.0.2.1"} <= set(seen)


def test_ingest_ocr_ask_serve_and_the_browser_send_nothing(owner):
    if browser.lacking(Urls()):
        missing("Chromium, with Playwright,")
    seen = sealed.attempts(sys.executable, "-m", "tests.offline.workday", env=owner)
    assert seen == []
    # A device's id, a queue of events or a crash report would be sent by the next program.
    assert left_in(owner["HOME"]) == []


@pytest.mark.parametrize("first", ["eagle_rag", "huggingface_hub.constants"])
def test_a_download_tells_the_hub_nothing_of_the_machine(tmp_path, first):
    model, agents = TextEmbedding(), []
    listing = f"/api/models/{model.model}/tree/{model.revision}?recursive=true&expand=false"

    def refuse(call):
        agents.append(call.headers["User-Agent"])
        call.begin(404, Content_Length=0)

    with Site("127.0.0.1") as hub:
        hub.serve(listing, refuse)
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path)}
        subprocess.run(
            [
                sys.executable,
                "-c",
                f"import {first}, eagle_rag.cli as c; c.main()",
                "models",
                "pull",
            ],
            env=bare_environment() | variables,
            capture_output=True,
        )
    assert hub.asked == [listing]  # and not for the list by which it tells what program runs it
    assert "torch" not in agents[0]
