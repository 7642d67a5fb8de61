"""Web sites and other sources, and a resolver that knows only them."""

import shutil
import socket

import pytest
import trustme

from eagle_rag.config.models import TextEmbedding
from eagle_rag.config.sources import Urls
from eagle_rag.models import text_encoder
from eagle_rag.sources.web import browser
from tests.servers import missing
from tests.sources import servers
from tests.sources.sites import Site


@pytest.fixture(scope="session")
def downloaded_encoder():
    text_encoder(TextEmbedding(), 1).encode(["Its first download needs the real resolver."])


@pytest.fixture
def resolver(downloaded_encoder, monkeypatch):
    """Resolve `*.localhost` to loopback, and nothing else. Gives the names that were asked for."""
    real, asked = socket.getaddrinfo, []

    def resolve(host, *arguments, **options):
        host = host.decode() if isinstance(host, bytes) else host
        asked.append(host)
        if host.endswith(".localhost") or host in ("localhost", "127.0.0.1"):
            return real("127.0.0.1", *arguments, **options)
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture
def site(resolver, monkeypatch):
    """A site that may be fetched. Failed fetches are retried at once."""
    monkeypatch.setenv("EAGLE_RAG_URLS__ALLOW_PRIVATE", "site.localhost")
    monkeypatch.setenv("EAGLE_RAG_CELERY__RETRY_BACKOFF", "0")
    monkeypatch.setenv("EAGLE_RAG_URLS__RENDER_TIMEOUT", "120")
    with Site("site.localhost") as server:
        yield server


@pytest.fixture
def secret(resolver):
    """A site that may not."""
    with Site("secret.localhost") as server:
        server.serve("/", "<p>The vault code is tamarind.</p>")
        yield server


@pytest.fixture
def chromium():
    if browser.lacking(Urls()):
        missing("Chromium, with Playwright,")


def _running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.folder, ignore_errors=True)


@pytest.fixture(scope="session")
def apache():
    yield from _running(servers.Apache())


@pytest.fixture(scope="session")
def wsgidav():
    yield from _running(servers.WsgiDav())


@pytest.fixture(scope="session")
def openssh():
    yield from _running(servers.OpenSsh())


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def dovecot(authority):
    yield from _running(servers.Dovecot(authority.issue_cert("localhost")))


@pytest.fixture
def loopback(scripted_encoder, authority, tmp_path, monkeypatch):
    """Sources on `localhost` may be reached and are trusted, and an outage is soon given up on."""
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("EAGLE_RAG_URLS__ALLOW_PRIVATE", "localhost")
    monkeypatch.setenv("EAGLE_RAG_SOURCES__PATIENCE", "0.3")
