"""Fixtures for every test: a clean environment, the service, and the command."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from hypothesis import settings

from eagle_rag import EagleRAG
from tests import inside
from tests.api.serving import serving
from tests.providers import Provider

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("eagle_rag.testing")
pytest_plugins = ["tests.servers", "tests.sources.fixtures"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, and none of the developer's own settings."""
    for name in os.environ:
        if name.startswith("EAGLE_RAG_") and not name.startswith("EAGLE_RAG_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("EAGLE_RAG_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    inside.close_all()


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def rag():
    with EagleRAG() as service:
        yield service


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    """Run a test on each database. Name this fixture before `rag`."""
    if request.param == "postgresql":
        monkeypatch.setenv("EAGLE_RAG_DATABASE__URL", request.getfixturevalue("postgres_url"))


class Command:
    """The `eagle-rag` command, in a process of its own."""

    words = (sys.executable, "-m", "eagle_rag")

    def __init__(self):
        self.started = []

    def __call__(self, *arguments, status=0, **variables):
        done = subprocess.run(
            [*self.words, *map(str, arguments)],
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    def rows(self, *arguments, **options):
        return [
            json.loads(row) for row in self(*arguments, "--json", **options).stdout.splitlines()
        ]

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            [*self.words, *map(str, arguments)],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self.started.append(process)
        return process


@pytest.fixture
def command():
    runner = Command()
    yield runner
    for process in runner.started:
        process.kill()
        process.communicate()


@pytest.fixture
def eventually():
    """Wait until a function returns something true, and return that."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)
        return result

    return wait


@pytest.fixture
def api():
    with serving() as client:
        yield client


@pytest.fixture
def provider():
    with Provider() as scripted:
        yield scripted


@pytest.fixture
def model(provider):
    """The settings of any model that the scripted provider serves."""
    return {"provider": "openai", "model": "scripted", "base_url": provider.url}


@pytest.fixture
def scripted_encoder(provider, monkeypatch):
    """Make the provider the text encoder. It counts its calls, and costs nothing."""
    for name, value in {"PROVIDER": "openai", "MODEL": "one", "BASE_URL": provider.url}.items():
        monkeypatch.setenv(f"EAGLE_RAG_EMBEDDING__TEXT__{name}", value)
    monkeypatch.setenv("EAGLE_RAG_SEARCH__TIMEOUT", "200")  # a busy machine degrades nothing
    monkeypatch.setenv("EAGLE_RAG_CORES", "1")  # each costs a parser process


@pytest.fixture(params=["embedded", "servers"])
def deployment(request, scripted_encoder):
    """Also run on PostgreSQL, Milvus and S3. Name this fixture before `rag`."""
    if request.param == "servers":
        request.getfixturevalue("cluster_parts")


@pytest.fixture
def sync(rag, inbox):
    """Sync, and give what happened by path within the folder."""

    def run(folder=inbox, **options):
        done = rag.folders.sync(folder, **{"settle": 0} | options)
        return {os.path.relpath(c.source, inbox): c.action for c in done.changes}

    return run
