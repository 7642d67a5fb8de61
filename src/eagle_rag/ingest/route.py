"""The first step: fetch a URL, find out what a file is, and refuse early what cannot be read."""

from dataclasses import asdict

from eagle_rag import telemetry
from eagle_rag.catalog import contents
from eagle_rag.ingest import fetch, isolated
from eagle_rag.ingest.originals import Originals
from eagle_rag.tasks.work import Work


def run(originals: Originals, web: fetch.Web, work: Work) -> None:
    known = contents.of_jobs(work.db, work.leases)
    if not (first := known[work.leases[0].content_id]).blob:  # a URL, which is never in a batch
        return fetch.run(originals, web, work, first.name)

    if not (surveyed := originals.each(work, known, isolated.survey)):
        return
    leases = [lease for lease, _ in surveyed]
    changes = {job.content_id: {"survey": asdict(it), "reader": by} for job, (it, by) in surveyed}
    with work.commit(leases) as conn:
        contents.update(conn, changes)
        work.complete(conn, leases)
    for lease, (found, _) in surveyed:
        telemetry.event("route", job_id=lease.job_id, format=found.format, pages=found.pages)
