"""The step that reads a slice of text, with any parser, and makes it searchable after the last.

The first slice also finds out what the file is: for a small file, a step of its own would cost
about as much as reading it.
"""

from dataclasses import asdict

from eagle_rag import telemetry
from eagle_rag.catalog import bases, contents, versions
from eagle_rag.ingest import isolated
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.ingest.originals import Originals
from eagle_rag.tasks.state import Lease, More
from eagle_rag.tasks.work import Work


def run(originals: Originals, indexer: Indexer, work: Work) -> None:
    base, known = bases.by_id(work.db, work.kb_id), contents.of_jobs(work.db, work.leases)

    def where(lease: Lease) -> tuple[object, ...]:
        return known[lease.content_id].survey, base.routing, lease.cursor or {}

    read = originals.each(work, known, isolated.read, where)
    if not (slices := [(job, known[job.content_id], parsed) for job, (parsed, _) in read]):
        return
    identified = [(job, identity) for job, (_, identity) in read if identity]
    for job, identity in identified:
        known[job.content_id].survey = identity.survey
    # The index goes first: its entries show nothing until the database has their rows.
    first = {item.id: parsed.rows for _, item, parsed in slices if parsed.rows and not item.chunks}
    indexer.put_terms(base, [entry for *_, parsed in slices for entry in parsed.entries], first)
    with work.commit([lease for lease, *_ in slices]) as conn:
        contents.update(conn, {job.content_id: asdict(it) for job, it in identified})
        contents.save_slices(conn, [(item, [it.reading], it.rows) for _, item, it in slices])
        ended, searchable = [], []
        scanned = [item.id for _, item, it in slices if item.unread_pages or it.reading.scans]
        # Their earlier versions must stay until the next step has taken over their OCR.
        later = versions.with_earlier_scans(conn, scanned) if scanned else {}
        for lease, content, parsed in slices:
            if (reading := parsed.reading).resume is not None:
                cursor = {"resume": reading.resume, "run": parsed.next_run}
                pages = content.survey.pages or 0
                work.repeat(conn, lease, More(cursor, reading.pages_read, pages, reading.wait))
                continue
            ended.append(lease)
            # A pure scan has nothing to find yet, and must not displace an earlier version.
            has_text = content.chunks or parsed.rows or content.id not in scanned
            if has_text and content.id not in later:
                searchable.append(content.id)
        versions.publish(work.ledger, conn, searchable)
        work.complete(conn, ended)
    for job, it in identified:
        telemetry.event("route", job_id=job.job_id, format=it.survey.format, pages=it.survey.pages)
