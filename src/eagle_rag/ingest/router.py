"""The first step: fetch a URL, find out what a file is, and refuse early what cannot be read."""

from dataclasses import asdict

import sqlalchemy as sa

from eagle_rag import steps, telemetry
from eagle_rag.db.schema import contents
from eagle_rag.ingest import isolated, stored
from eagle_rag.parts import Parts
from eagle_rag.records import Survey
from eagle_rag.tasks.state import Lease
from eagle_rag.tasks.work import Work


def ingest_router(parts: Parts, work: Work) -> None:
    known = stored.contents_of(parts, work.leases)
    first = work.leases[0]
    if known[first.content_id].blob is None:  # a URL, which is too heavy for a batch
        from eagle_rag.ingest.fetch import fetch

        return fetch(parts, work, known[first.content_id].name)

    def survey(lease: Lease) -> Survey:
        with stored.file_of(parts, known[lease.content_id]) as file:
            return parts.sandbox.call(work.halt, isolated.survey, file)

    surveyed = work.each(survey)
    if not surveyed:
        return
    leases = [lease for lease, _ in surveyed]
    with parts.ledger.fenced(leases, exclusive=True) as conn:
        changes = [
            {"content": lease.content_id, "survey": asdict(found)} for lease, found in surveyed
        ]
        conn.execute(contents.update().where(contents.c.id == sa.bindparam("content")), changes)
        parts.ledger.advance(conn, leases, steps.PARSE.name)
    for lease, found in surveyed:
        telemetry.event("route", job_id=lease.job_id, format=found.format, pages=found.pages)
