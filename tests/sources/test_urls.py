"""Fetching URLs, from servers on loopback."""

import gzip

import pytest
import trustme

from eagle_rag import EagleRAG
from eagle_rag.ingest.sources import from_url
from tests import samples
from tests.sources.sites import Site, in_turn, redirect, reply

NOTICE = "<title>Pool</title><h1>Opening hours</h1><p>The pool closes at {}.</p>"


def texts(rag, query):
    return [hit.text for hit in rag.search(query).hits]


def originals(home):
    return [path for path in (home / "files" / "originals").rglob("*") if path.is_file()]


def test_pages_and_files_are_read_by_what_they_are(site, rag, inbox):
    pdf = samples.pdf(inbox / "a.pdf", ["Cover", "Kayaks cost nine crowns."]).read_bytes()
    site.serve("/files/7", reply(pdf, "application/octet-stream"))
    prices = reply(gzip.compress(b"boat,price\nskiff,12\n"), "text/csv", Content_Encoding="gzip")

    def only_with_cookie(call):
        (redirect("/files/7") if call.headers["Cookie"] else reply("", status=403))(call)

    site.serve("/gate", only_with_cookie)
    receipts = rag.ingest(
        site.serve("/pool", NOTICE.format("nine")),
        site.serve("/download?id=7", redirect("/gate", Set_Cookie="seen=1")),
        site.serve("/export", prices),
    )

    found = [rag.documents.get(receipt.document_id) for receipt in receipts]
    assert [(d.status, d.format) for d in found] == [("ready", f) for f in ("html", "pdf", "csv")]
    hit = rag.search("what does a kayak cost?").hits[0]
    assert (hit.source, hit.page) == (f"{site.url}/download?id=7", 2)
    assert b"".join(rag.documents.file(hit.document_id)) == pdf


def test_an_unchanged_url_is_not_parsed_again_and_a_changed_one_is(database, site, rag, home):
    url = site.serve("/pool", NOTICE.format("nine"))
    (first,) = rag.ingest(url)
    chunk = rag.search("pool").hits[0].chunk_id

    (again,) = rag.ingest(url)

    assert (again.document_id, again.status, again.dedup_hit) == (first.document_id, "ready", True)
    assert {job.state for job in rag.jobs.list().items} == {"SUCCESS"}
    assert [hit.chunk_id for hit in rag.search("pool").hits] == [chunk]
    assert len(originals(home)) == 1

    site.serve("/pool", NOTICE.format("ten"))
    assert rag.ingest(url)[0].status == "ready"
    assert ["ten" in text for text in texts(rag, "pool closes")] == [True]
    assert len(originals(home)) == 1


def test_mirrors_share_one_content(site, rag, home):
    urls = [site.serve(f"/mirror{n}", NOTICE.format("nine")) for n in range(4)]
    receipts = rag.ingest(*urls)
    assert [receipt.status for receipt in receipts] == ["ready"] * 4
    assert len(rag.search("pool").hits) == len(originals(home)) == 1


def test_a_page_that_has_gone_fails_at_once_and_its_last_version_serves(site, rag):
    url = site.serve("/pool", NOTICE.format("nine"))
    rag.ingest(url)
    del site.pages["/pool"]

    (receipt,) = rag.ingest(url)

    assert (receipt.status, receipt.error.code) == ("failed", "http_error")
    assert "404" in receipt.error.message and len(site.asked) == 2
    assert "nine" in texts(rag, "pool")[0]
    site.serve("/pool", NOTICE.format("nine"))
    rag.jobs.retry(receipt.job_id)
    assert rag.wait([receipt])[0].status == "ready"


def test_passing_faults_are_retried_and_half_a_page_is_never_kept(site, rag):
    cut_short = reply(NOTICE.format("n"), Content_Length=500)
    replies = [reply("", status=503), reply("", status=429), cut_short]
    (receipt,) = rag.ingest(site.serve("/pool", in_turn(*replies, reply(NOTICE.format("nine")))))
    assert receipt.status == "ready" and "nine" in texts(rag, "pool")[0]


def test_private_addresses_are_refused_by_default(secret, rag):
    urls = [f"http://{host}:{secret.port}/" for host in ("secret.localhost", "127.0.0.1")]
    for receipt in rag.ingest(*urls):
        assert receipt.error.code == "private_address"
        assert "urls.allow_private" in receipt.error.message
    assert secret.connections == 0


def test_the_guard_holds_on_every_redirect(site, secret, rag, inbox, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{secret.port}")
    (inbox / "own.txt").write_text("A file of this machine.")
    site.serve("/second", redirect(secret.url))
    expected = {
        site.serve("/first", redirect("/second")): "private_address",
        site.serve("/file", redirect((inbox / "own.txt").as_uri())): "bad_url",
        site.serve("/loop", redirect("/loop")): "bad_url",
        "http://misspelt.invalid/": "bad_url",
        "http://site.localhost:99999/": "bad_url",
    }
    assert {r.source: r.error.code for r in rag.ingest(*expected)} == expected
    assert secret.connections == 0


def test_the_address_that_was_checked_is_the_one_that_is_used(site, resolver, rag):
    def echo(call):
        reply(f"<p>You asked for {call.headers['Host']}.</p>")(call)

    rag.ingest(site.serve("/", echo))
    assert resolver.count("site.localhost") == 1
    assert texts(rag, "asked") == [f"You asked for site.localhost:{site.port}."]


def test_certificates_are_verified_against_the_name(site, rag, tmp_path, monkeypatch):
    ours, unknown = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    codes = []
    for authority, name in [
        (ours, "site.localhost"),
        (ours, "127.0.0.1"),
        (unknown, "site.localhost"),
    ]:
        with Site("site.localhost", authority.issue_cert(name)) as server:
            (receipt,) = rag.ingest(server.serve("/", NOTICE.format("nine")))
            codes.append(receipt.error and receipt.error.code)
    assert codes == [None, "tls", "tls"]


def test_a_download_past_the_size_limit_is_refused_however_it_comes(site, home):
    def unannounced(call):
        call.begin()
        call.wfile.write(b"word " * 600_000)

    packed = gzip.compress(b"word " * 600_000)
    twice = reply(gzip.compress(packed), Content_Encoding="gzip, gzip")
    with EagleRAG(parsing={"limits": {"file_mb": 1}}) as rag:
        receipts = rag.ingest(
            site.serve("/announced", reply("", Content_Length=2**30)),
            site.serve("/unannounced", unannounced),
            site.serve("/packed", reply(packed, Content_Encoding="gzip")),
            site.serve("/twice", twice),
        )
    assert [r.error.code for r in receipts] == ["too_large"] * 3 + ["unsupported"]
    assert originals(home) == []


def dripping(call):
    call.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    while not call.server.site.closed.wait(0.05):
        call.wfile.write(b"a")


def test_a_site_that_drips_meets_the_deadline(site):
    with EagleRAG(urls={"timeout": 0.3}, celery={"max_retries": 0}) as rag:
        (receipt,) = rag.ingest(site.serve("/", dripping))
    assert receipt.error.code == "fetch_failed" and "urls.timeout" in receipt.error.message


def test_a_stop_during_a_download_costs_nothing(site, eventually):
    url = site.serve("/", in_turn(dripping, reply(NOTICE.format("nine"))))
    with EagleRAG() as rag:
        receipts = rag.ingest(url, wait="none")
        eventually(lambda: site.asked)
    with EagleRAG() as rag:
        assert rag.jobs.get(receipts[0].job_id).failures == 0
        assert rag.wait(receipts)[0].status == "ready"


@pytest.mark.parametrize(
    "url", ["ftp://site.localhost/a", "http://me:pw@site.localhost/", "http://"]
)
def test_a_url_that_cannot_be_fetched_is_refused_at_once(url):
    with pytest.raises(ValueError, match="A URL must"):
        from_url(url)
