import pytest

from tests.api.serving import serving
from tests.providers import Provider


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, `wait` would give up before a document is ready."""
    monkeypatch.setattr("eagle_rag.api.ingest._LONGEST_WAIT", 280)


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
