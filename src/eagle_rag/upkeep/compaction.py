"""Remove the last traces of what was deleted, and give its space back."""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from eagle_rag import scratch
from eagle_rag.catalog import bases, inventory, kinds, uploads
from eagle_rag.conversations import erasing
from eagle_rag.db import Condition, Reader, facts, schema, upgrade
from eagle_rag.db.schema import jobs, knowledge_bases
from eagle_rag.db.sql import now
from eagle_rag.errors import Unavailable
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.storage import Store
from eagle_rag.tasks import phases
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import More, NewJob, TaskState
from eagle_rag.tasks.work import Work
from eagle_rag.upkeep import deletion, verification, walk

DAY = 86_400
_LEAVE_TRACES = matching(kinds.PURGE, kinds.UNLABEL, kinds.DELETE, kinds.REBUILD, kinds.DROP_MODEL)


@dataclass
class _Notes(phases.Notes):
    asked: float = 0  # purges that were made later are not waited for
    began: float = 0


Phase = phases.Phase[_Notes]


def enqueue(ledger: Ledger, kb_id: int) -> str:
    """Join a compaction that is under way only if nothing was deleted since it was asked for."""
    with ledger.db.exclusive() as conn:
        latest = conn.scalar(sa.select(sa.func.max(jobs.c.created_at)).where(_LEAVE_TRACES))
        erased = erasing.traces(conn, bases.by_id(conn, kb_id).namespace).get("last", 0)
        return ledger.add_once(conn, NewJob(kinds.COMPACT, kb_id), since=max(latest or 0, erased))


class Schedule:
    """Compacts a namespace a day after the first deletion that no compaction has covered."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._next_look = ledger, 0.0

    def __call__(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look, db = time.monotonic() + 600, self._ledger.db
        for namespace in db.scalars(sa.select(knowledge_bases.c.namespace).distinct()):
            if _is_due(db, namespace):
                with db.exclusive() as conn:
                    if _is_due(conn, namespace):
                        base = bases.add(conn, namespace, bases.DEFAULT)
                        self._ledger.add_once(conn, NewJob(kinds.COMPACT, base.id))


def _is_due(db: Reader, namespace: str) -> bool:
    since = facts.recall(db, f"compaction:{namespace}").get("at", 0)
    if since > (moment := db.scalar(sa.select(now())) or 0):  # the clock was ahead then
        since = 0
    found = sa.select(jobs.c.job_id).where(_of_namespace(namespace)).limit(1)
    ended = (jobs.c.state == TaskState.SUCCESS, jobs.c.updated_at.between(since, now() - DAY))
    tried = found.where(matching(kinds.COMPACT), jobs.c.created_at > now() - DAY)
    abandoned = sa.select(schema.uploads.c.blob).where(schema.uploads.c.created_at < now() - DAY)
    traces = db.scalar(found.where(_LEAVE_TRACES, *ended)) or db.scalar(abandoned.limit(1))
    if (erased := erasing.traces(db, namespace)) and erased["last"] > since:
        traces = traces or erased["first"] < moment - DAY
    return bool(traces and not db.scalar(tried))


def _of_namespace(namespace: str) -> Condition:
    return jobs.c.kb_id.in_(sa.select(knowledge_bases.c.id).filter_by(namespace=namespace))


@dataclass(frozen=True, slots=True)
class Compaction:
    indexer: Indexer
    store: Store
    home: Path

    def run(self, work: Work) -> None:
        db, indexer, namespace = work.db, self.indexer, bases.by_id(work.db, work.kb_id).namespace
        index, mine = indexer.indexes[namespace], _of_namespace(namespace)

        def await_deletions(job: Phase) -> More | None:
            if waiting := job.wait_for(mine & matching(kinds.DELETE)):
                return waiting
            job.notes.asked = job.notes.asked or db.time()
            if waiting := deletion.await_purges(job, mine & (jobs.c.created_at <= job.notes.asked)):
                return waiting
            job.notes.began = db.time()
            if strays := walk.strays(indexer, namespace):
                index.delete(strays)
            return None

        def rewrite_terms(job: Phase) -> More | None:
            if not index.keeps_deleted_terms:
                return None
            everything = inventory.in_namespace(namespace)
            return walk.walk(job, everything, lambda p: indexer.rewrite_terms(p.base, p.rows))

        def compact_stores(_: Phase) -> None:
            index.compact()
            uploads.discard(db, self.store)
            self.store.destroy_set_aside(verification.SET_ASIDE_DAYS)
            scratch.clear_abandoned(self.home)
            if db.embedded:  # PostgreSQL vacuums by itself
                upgrade.discard_safety_copies(str(db.url.database))
                _vacuum(str(db.url.database))

        def empty_log(job: Phase) -> More | None:
            """SQLite's log holds old pages, and cannot be emptied while a backup reads them."""
            if db.embedded:
                with closing(sqlite3.connect(str(db.url.database), timeout=1)) as log:
                    if log.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        return More(wait=3)
            with work.commit() as conn:
                facts.record(conn, f"compaction:{namespace}", {"at": job.notes.began})
            return None

        phases.run(work, _Notes, await_deletions, rewrite_terms, compact_stores, empty_log)


def _vacuum(path: str) -> None:
    """Write the file anew: `secure_delete` misses the copies that moving a row leaves behind."""
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as conn:
            conn.execute("PRAGMA wal_autocheckpoint = 0")  # so that the next write is ours too
            began = time.monotonic()
            conn.execute("VACUUM")
            # No heartbeat could be written meanwhile, and that must cost no job its lease.
            conn.execute(
                f"UPDATE {jobs.name} SET lease_until = lease_until + ? WHERE lease_until NOTNULL",
                [time.monotonic() - began],
            )
    except sqlite3.Error as error:
        raise Unavailable("database", f"it could not be compacted: {error}") from error
