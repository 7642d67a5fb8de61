"""Derive a content's status from its jobs, whenever one of them ends or is revived."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from eagle_rag import telemetry
from eagle_rag.catalog import bases, kinds, notifications, versions
from eagle_rag.catalog.contents import LIVE, update
from eagle_rag.db import Exclusive
from eagle_rag.db.schema import contents, jobs
from eagle_rag.db.sql import AnyRow, among
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import UNFINISHED, TaskState


def settle(ledger: Ledger, conn: Exclusive, job_ids: Sequence[str]) -> None:
    owners = sa.select(jobs.c.content_id).where(among(jobs.c.job_id, job_ids))
    query = (
        sa.select(*jobs.c["job_id", "kind", "state", "error_code", "error_message", "content_id"])
        .add_columns(jobs.c.payload, *contents.c["kb_id", "searchable", "problems", "replaces"])
        .join(contents, contents.c.id == jobs.c.content_id)
        .where(contents.c.id.in_(owners), LIVE)
        .order_by(jobs.c.job_id)
    )
    if not (rows := [row for row in conn.execute(query) if row.kind in kinds.READING]):
        return
    by_content, changed = defaultdict(list), set(job_ids)
    for row in rows:
        by_content[row.content_id].append(row)
    statuses = {}
    for item, found in by_content.items():
        is_whole = found[0].replaces and all(job.state == TaskState.SUCCESS for job in found)
        if is_whole:
            versions.promote(ledger, conn, item, found[0].replaces)
        statuses[item] = _status(found, is_whole or found[0].searchable)
    update(conn, statuses)
    bases.update(conn, {row.kb_id for row in rows})
    ended = [row for row in rows if row.job_id in changed and row.state not in UNFINISHED]
    news = [_news(job) for job in ended if not job.payload.get("idle")]
    cancelled = {job.job_id for job in ended if job.error_code == kinds.CANCELLED}
    notifications.add(conn, [item for item in news if item[2] not in cancelled])
    # An emptied file withdraws its old text; a reparse that finds no text must not.
    new = [row for row in rows if "reparsed" not in row.payload]
    if emptied := [row.content_id for row in new if row.error_code == "empty"]:
        versions.switch(ledger, conn, emptied, empty=True)


def _status(its_jobs: list[AnyRow], searchable: bool) -> dict[str, Any]:
    content = its_jobs[0]
    failed = next((job for job in its_jobs if job.state == TaskState.FAILED), None)
    if any(job.state in UNFINISHED for job in its_jobs):
        status = "searchable" if searchable else "queued"
    elif not searchable:
        status = "failed"
    else:
        status = "partial" if failed or content.problems else "ready"
    code, message = (failed.error_code, failed.error_message) if failed else (None, None)
    return {"status": status, "error_code": code, "error_message": message}


def _news(job: AnyRow) -> tuple[str, str, str]:
    telemetry.event("ingest", job_id=job.job_id, state=job.state, error=job.error_code)
    if job.state == TaskState.FAILED:
        return "ingest_failed", job.error_message, job.job_id
    done = "its pictures were read." if job.kind == kinds.VISUAL else "its text was indexed."
    return "ingest_complete", done, job.job_id
