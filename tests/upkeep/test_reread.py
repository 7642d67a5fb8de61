"""After an upgrade, older contents are read again, unseen, while their old text serves."""

import pytest

from eagle_rag import EagleRAG
from eagle_rag.catalog.jobs import JobFilter
from eagle_rag.db.schema import chunks, contents
from eagle_rag.ingest.sources import from_text
from eagle_rag.parsing.version import OLDER_READERS, READER
from tests.evidence import NOTES, best, files_with, fill, findings, rows
from tests.inside import beside

pytestmark = pytest.mark.usefixtures("scripted_encoder")


@pytest.fixture(autouse=True)
def _quick_sweeps(monkeypatch):
    monkeypatch.setenv("EAGLE_RAG_CELERY__SWEEP_INTERVAL", "0.2")


def misread():
    """Leave a home as an older reader might have."""
    with EagleRAG() as rag:
        ids = fill(rag)
        rag.runner.stop()
        with beside(rag).db.write() as conn:
            conn.execute(contents.update().values(reader=OLDER_READERS[0]))
            conn.execute(chunks.update().values(text=chunks.c.text + " Misread."))
    return ids


def jobs(rag, *kinds):
    return rag.jobs.list(JobFilter(kinds=kinds), limit=None).items


def in_flight(rag):
    """Stop with the new readings queued."""
    wired = beside(rag)
    wired.rereading.schedule()
    wired.workshop.executor.run(wired.ledger.claim())
    assert len([job for job in jobs(rag, "ingest") if job.state == "PENDING"]) == len(NOTES)


def caught_up(rag, eventually):
    rag.runner.start()
    eventually(lambda: [job for job in jobs(rag, "reread") if job.state == "SUCCESS"])
    rag.delete()


def test_old_text_serves_unchanged_until_the_new_is_whole(database, eventually):
    ids = misread()
    with EagleRAG() as rag:
        assert "read 3 of its files" in rag.kbs.get("default").notice
        before, news = rag.documents.list().items, rag.notifications.list().total
        in_flight(rag)
        assert rag.documents.list().items == before
        assert {job.document_id for job in jobs(rag, "ingest")} == set(ids.values())

        rag.runner.start()
        while rag.kbs.notice("default"):
            results = rag.search("ferry")
            assert (results.hits[0].source, results.pending) == ("boats", 0)
            assert results.hits[0].similarity is not None
        caught_up(rag, eventually)

        assert rag.search("ferry").hits[0].text == NOTES["boats"]
        after = rag.documents.list().items
        assert [(d.status, d.sha256, d.reader) for d in after] == [
            ("ready", d.sha256, READER) for d in before
        ]
        assert rag.ingest_text(NOTES["boats"], source="twin").dedup_hit
        assert (rows(rag, "contents"), rag.notifications.list().total <= news) == (3, True)
        assert findings(rag.upkeep.verify()) == {}


def test_new_work_goes_first(eventually):
    misread()
    with EagleRAG() as rag:
        in_flight(rag)
        (receipt,) = rag.submit([from_text("A walrus. " * 50_000)])
        wired = beside(rag)
        while rag.documents.get(receipt.document_id).status != "ready":
            leases = wired.ledger.claim()
            assert leases[0].job_id == receipt.job_id
            wired.workshop.executor.run(leases)


def test_what_is_deleted_or_edited_meanwhile_stays_so(home, eventually):
    ids = misread()
    with EagleRAG() as rag:
        in_flight(rag)
        rag.delete(ids["boats"], wait=False)
        rag.submit([from_text("The hives have moved.", "bees")])
        caught_up(rag, eventually)
        eventually(lambda: rows(rag, "contents") == 2)
        assert rag.search("hives").hits[0].text == "The hives have moved."
        assert files_with("ferry", home / "files") == files_with("orchard", home / "files") == []


def test_a_reading_that_fails_leaves_the_document_as_it_was(eventually):
    ids = misread()
    with EagleRAG() as rag:
        in_flight(rag)
        queued = (job for job in jobs(rag, "ingest") if job.state == "PENDING")
        stopped = rag.jobs.cancel(next(j for j in queued if j.document_id == ids["bees"]).job_id)
        caught_up(rag, eventually)
        assert (rag.documents.get(ids["bees"]).status, best(rag, "hives")) == ("ready", "bees")
        assert "read 1 of its files" in rag.kbs.notice("default")
        assert findings(rag.upkeep.verify()) == {}

        rag.jobs.wait([rag.jobs.retry(stopped.job_id).job_id])
        assert rag.search("hives").hits[0].text == NOTES["bees"]


def test_a_service_that_takes_a_key_is_called_only_on_request(monkeypatch, command, inbox):
    misread()
    monkeypatch.setenv("EAGLE_RAG_EMBEDDING__TEXT__API_KEY", "paid")
    (inbox / "new.txt").write_text("A new note.")
    assert "may call a paid service" in command("ingest", inbox).stderr
    with EagleRAG() as rag:
        beside(rag).rereading.schedule()
        assert jobs(rag, "reread") == []
        rag.kbs.rebuild(reparse=True)
        assert rag.search("ferry").hits[0].text == NOTES["boats"]
        assert rag.kbs.notice("default") is None
