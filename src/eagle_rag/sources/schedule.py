"""Run saved sources as jobs, and say when one is failing or stale."""

import time
from dataclasses import dataclass, replace

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, kinds, notifications, sources
from eagle_rag.catalog.sources import SourceRow
from eagle_rag.db import Exclusive
from eagle_rag.errors import BadRequest, Conflict, Fatal, Forbidden, NotFound, Unavailable
from eagle_rag.ingest.pipeline import ROUTER_QUEUE
from eagle_rag.sources.engine import Engine
from eagle_rag.sources.kind import GaveUp
from eagle_rag.sources.requests import Request, saver_of
from eagle_rag.sources.run import Overtaken
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import find, matching
from eagle_rag.tasks.state import UNFINISHED, JobType, NewJob, Step, TaskState
from eagle_rag.tasks.work import Executor, Work

_STEP = Step("eagle_rag.sources.sync", ROUTER_QUEUE, TaskState.INDEXING, runs_aside=True)
_UNDER_WAY = matching(kinds.SYNC, states=UNFINISHED)


@dataclass(frozen=True, slots=True)
class Scheduler:
    ledger: Ledger
    engine: Engine

    def install(self, executor: Executor) -> None:
        executor.register(_STEP, self._run)
        self.ledger.types[kinds.SYNC] = JobType(_STEP)

    def __call__(self) -> None:
        """Queue the sources that are due. Any number of processes may."""
        db = self.ledger.db
        rows, now = [row for row in sources.every(db, paused=False) if row.every], time.time()
        for row in sorted(rows, key=lambda row: row.due_at or 0):
            if row.is_stale(now) and not row.is_reported:
                self._report(row.id, "has had no good run for three of its intervals.")
            # Also when the clock was set back.
            if not 0 < (row.due_at or 0) - now <= (row.every or 0) + 1 and not self._is_busy(row):
                with db.exclusive() as conn:
                    working = find(conn, _UNDER_WAY & matching(parked_on=None))
                    same = sources.every(conn, id=row.id, due_at=row.due_at, paused=False)
                    if same and len(working) < self.engine.settings.sources.at_once:
                        self.enqueue(conn, same[0])

    def enqueue(self, conn: Exclusive, row: SourceRow, **once: object) -> str:
        """Or join the job that is under way. `once` is for this run alone."""
        if row.job_id and find(conn, _UNDER_WAY & matching(job_id=row.job_id)):
            if not any(once.values()):
                return row.job_id
            self.ledger.abort(
                conn, matching(job_id=row.job_id), kinds.CANCELLED, "A newer run began."
            )
        job = NewJob(kinds.SYNC, row.kb_id, payload={"source": row.id, "once": once})
        self.ledger.add(conn, [job])
        sources.amend(conn, row.id, job_id=job.job_id, due_at=_next(row))
        return job.job_id

    def probe(self) -> None:
        rows, now = sources.every(self.ledger.db, paused=False), time.time()
        if bad := [row.id for row in rows if row.every and (row.error or row.is_stale(now))]:
            raise Unavailable("sources", f"failing or stale: {', '.join(bad[:10])}")

    def _is_busy(self, row: SourceRow) -> bool:
        return bool(row.job_id and find(self.ledger.db, _UNDER_WAY & matching(job_id=row.job_id)))

    def _run(self, work: Work) -> None:
        payload = work.leases[0].payload
        row = next(iter(sources.every(work.db, id=payload["source"])), None)
        if not (row and row.saved):
            raise Fatal("deleted", "Its source was removed.")
        base = bases.by_id(work.db, row.kb_id)
        by = saver_of(row.saved)
        access = Access(base.namespace, replace(by, name=f"source {row.id}, of {by.name}"))
        request = Request(is_remote=row.saved["is_remote"], create_kb=False, **payload["once"])
        try:
            target = self.engine.target(access, row.saved["place"], base.name, request)
            report = self.engine.run(target, False, work.halt, work.check)
        except GaveUp:
            # By its id, as all who see every knowledge base are told of outages.
            why = f"`eagle-rag sources show {row.id}` tells why"
            raise Unavailable(f"source {row.id}", why, certain=True) from None
        except Overtaken as error:
            raise Fatal(kinds.CANCELLED, str(error)) from None
        except (Conflict, Fatal, BadRequest, Forbidden, NotFound) as error:
            with work.commit() as conn:
                sources.amend(
                    conn, row.id, error=str(error), failed_at=time.time(), due_at=_next(row)
                )
            self._report(row.id, f"failed. {error}")
            raise Fatal(error.code, str(error)) from None
        if report.incomplete:
            self._report(row.id, f"could delete nothing. {report.incomplete}")
        with work.commit() as conn:
            for now in sources.every(conn, id=row.id):
                sources.amend(conn, row.id, due_at=_next(now))
            result = {**report.counts, "problems": len(report.problems)}
            work.ledger.finish(conn, work.leases, payload={**payload, "result": result})

    def _report(self, source_id: str, what: str) -> None:
        """Once, until it has had a good run."""
        with self.ledger.db.exclusive() as conn:
            for row in sources.every(conn, id=source_id, is_reported=False):
                sources.amend(conn, row.id, is_reported=True)
                has_job = row.job_id and find(conn, matching(job_id=row.job_id))
                message = f"The source {row.id} {what}"
                notifications.add(
                    conn, [("source_failed", message, row.job_id if has_job else None)]
                )


def _next(row: SourceRow) -> float | None:
    return time.time() + row.every if row.every else None
