"""Jobs and dead letters, as users see and steer them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.rights import Access, Role
from eagle_rag.catalog import bases, kinds
from eagle_rag.catalog.contents import LIVE, NEEDS_JOB
from eagle_rag.catalog.names import LATEST_NAME
from eagle_rag.db import Condition, Database
from eagle_rag.db.schema import contents, dead_letters, documents, job_log, jobs, knowledge_bases
from eagle_rag.db.sql import AnyRow, AnySelect, among, from_row
from eagle_rag.errors import Conflict, EagleError, NotFound
from eagle_rag.records import Fault, Listing
from eagle_rag.tasks import failure, waiting
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import UNFINISHED, TaskState

Activity = Literal["waiting", "running", "retrying", "done", "failed", "cancelled"]
"""A state names a job's step, even while the job waits for its turn. This says what it does."""


@dataclass(frozen=True, slots=True)
class LogLine:
    at: float
    state: TaskState
    message: str


@dataclass(frozen=True, slots=True)
class Job:
    job_id: str
    kind: str
    state: TaskState
    step: str
    queue: str
    kb_name: str | None
    document_id: str | None
    name: str | None
    done: int  # of `total`, within the present step
    total: int
    failures: int
    running: bool
    due_at: float | None
    parked_on: str | None  # the part whose outage it waits for
    dead_letter: bool
    error: Fault | None
    created_at: float
    updated_at: float
    activity: Activity
    result: Mapping[str, Any] | None = None  # what a check found
    log: Sequence[LogLine] = ()  # only when one job is asked for


@dataclass(frozen=True, slots=True)
class Cause:
    """Jobs that are in one state for one reason."""

    state: TaskState
    code: str | None
    count: int
    example: str | None
    last_at: float
    running: int = 0  # of `count`


@dataclass(frozen=True, slots=True)
class JobFilter:
    job_ids: Sequence[str] | None = None
    state: TaskState | None = None
    code: str | None = None  # the error's code
    kb_name: str | None = None
    since: float | None = None
    dead_letter: bool = False
    kinds: Sequence[str] | None = None
    activity: Activity | None = None


_ACTIVITY = sa.case(
    (jobs.c.state == TaskState.SUCCESS, "done"),
    (jobs.c.error_code == kinds.CANCELLED, "cancelled"),
    (jobs.c.state == TaskState.FAILED, "failed"),
    (jobs.c.state == TaskState.RETRYING, "retrying"),
    (jobs.c.lease_until.is_not(None), "running"),
    else_="waiting",
)


# A stand-in's job is shown under the document that it is for.
_REPLACED = sa.select(contents.c.replaces).where(contents.c.id == jobs.c.content_id).correlate(jobs)
_CONTENT = sa.func.coalesce(_REPLACED.scalar_subquery(), jobs.c.content_id)


def visible(access: Access) -> Condition:
    """For a query that joins jobs and knowledge bases.

    Where documents have readers, upkeep is for admins: its counts and findings concern them all.
    """
    if access.is_operator:
        return access.condition()
    theirs = bases.has_document(_CONTENT, readers.readable(access)) | (
        ~bases.has_document(_CONTENT) & readers.admits(access, jobs.c.audience, jobs.c.kb_id)
    )
    shown = readers.sees_whole(access) | (jobs.c.kind.in_(kinds.READING) & theirs)
    local: Condition = jobs.c.kind.not_in(kinds.NAMESPACE_WIDE)
    if access.sees_all:
        hiding = sa.exists().where(access.condition(), ~readers.sees_whole(access))
        local |= ~hiding.correlate(None)
    return access.condition() & shown & local


def _select(readable: Condition) -> AnySelect:
    def of_document(value: sa.ColumnElement[Any]) -> sa.ScalarSelect[Any]:
        query = sa.select(value).where(documents.c.latest_id == _CONTENT, readable).correlate(jobs)
        return query.order_by(documents.c.created_at, documents.c.id).limit(1).scalar_subquery()

    return sa.select(
        jobs,
        knowledge_bases.c.name.label("kb_name"),
        of_document(documents.c.id).label("document_id"),
        of_document(LATEST_NAME).label("name"),
        _IS_DEAD.label("dead_letter"),
        _ACTIVITY.label("activity"),
    )


def _with_visual(job_ids: Sequence[str]) -> Condition:
    """Matches these jobs and their visual sub-jobs, which are stopped and retried with them."""
    return among(jobs.c.job_id, [*job_ids, *map(kinds.visual_job, job_ids)])


_IS_DEAD = sa.exists().where(dead_letters.c.job_id == jobs.c.job_id)
_HAS_WORK = jobs.c.kind.not_in(kinds.READING) | NEEDS_JOB.where(LIVE)
_ALL = JobFilter()
Report = Callable[[Job], None]
Follow = Callable[[str, bool, Report | None], Job]
"""`follow`, given its first two arguments."""


def follow(
    db: Database, start: Callable[[], None], job_id: str, wait: bool, report: Report | None
) -> Job:
    """The job as it is now or, with `wait`, once it has ended or an outage has parked it."""
    if wait:
        start()
    for _ in waiting.polls(db):
        job = _one(db, _select(sa.true()).join_from(jobs, knowledge_bases), job_id)
        if not wait or job.state not in UNFINISHED or job.parked_on:
            break
        if report:
            report(job)
    return job


class Jobs:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger, self._db, self._access = ledger, ledger.db, access
        self._select = _select(readers.readable(access))

    def list(
        self, which: JobFilter = _ALL, *, limit: int | None = 100, offset: int = 0
    ) -> Listing[Job]:
        """The newest first."""
        query = self._narrow(self._select, which).order_by(jobs.c.created_at.desc(), jobs.c.job_id)
        return self._db.page(query, limit, offset, _job)

    def get(self, job_id: str) -> Job:
        return _one(self._db, self._narrow(self._select, _ALL), job_id)

    def wait(self, job_ids: Sequence[str]) -> None:
        """Return when each job and its sub-job has ended or is parked. Jobs must be running."""
        waiting.wait_for(self._db, _with_visual(job_ids))

    def summary(self, which: JobFilter = _ALL) -> Sequence[Cause]:
        groups = (jobs.c.state, jobs.c.error_code)
        figures = (sa.func.count(), *map(sa.func.max, jobs.c["error_message", "updated_at"]))
        running = sa.func.count(jobs.c.lease_until)
        query = self._narrow(sa.select(*groups, *figures, running), which).group_by(*groups)
        rows = self._db.execute(query.order_by(sa.func.count().desc()))
        return [Cause(TaskState(state), *rest) for state, *rest in rows]

    def retry(self, job_id: str) -> Job:
        job = self._controlled(job_id)
        if not self.retry_all(JobFilter([job_id])):
            if job.state == TaskState.FAILED:
                raise Conflict("This job's document was deleted or replaced. Send it again.")
            raise Conflict(f"This job is {job.state}; only a FAILED one can be retried.")
        return self.get(job_id)

    def retry_all(self, which: JobFilter) -> Sequence[str]:
        """Run again each FAILED job that matches, and its sub-job, from where they stopped."""
        self._access.require("write")
        query = self._narrow(sa.select(jobs.c.job_id), which)
        if which.job_ids is None:  # a job that is named may have only its sub-job to retry
            query = query.where(jobs.c.state == TaskState.FAILED)
        may = self._access.condition
        query = query.where(may("admin") | (may("write") & jobs.c.kind.in_(kinds.READING)))
        if not self._access.is_operator:
            query = query.where(jobs.c.kind.not_in(kinds.NAMESPACE_WIDE))
        with self._db.exclusive() as conn:
            return self._ledger.revive(conn, _with_visual(conn.scalars(query).all()) & _HAS_WORK)

    def cancel(self, job_id: str) -> Job:
        """Stop a job, and its visual sub-job."""
        if self._controlled(job_id).kind in kinds.UNSTOPPABLE:
            raise Conflict("This job cannot be cancelled: it ends a deletion or mends the index.")
        for_others = bases.has_document(_CONTENT, ~readers.readable(self._access))
        own = sa.select(jobs.c.kb_id).where(jobs.c.job_id == job_id, ~for_others)
        with self._db.exclusive() as conn:
            both, kb_id = _with_visual([job_id]), conn.scalar(own)
            if not (kb_id and self._ledger.abort(conn, both, kinds.CANCELLED, "It was cancelled.")):
                raise Conflict("This job has already ended, or can no longer be stopped.")
            event = audit.Event("changed", "job", job_id, kb_id, {"what": ["cancelled"]})
            audit.record(conn, self._access.caller, event)
        return self.get(job_id)

    def give_up(self, job_id: str, reason: str) -> None:
        """Make a dead letter of an unfinished job."""
        if (state := self._controlled(job_id).state) not in UNFINISHED:
            raise Conflict(f"This job is already {state}.")
        with self._db.exclusive() as conn:
            failure.dead_letter(self._ledger, conn, job_id, EagleError.code, reason)

    def discard(self, which: JobFilter) -> int:
        """Remove dead letters. Their jobs stay FAILED, and can still be retried."""
        self._access.require("admin")
        chosen = self._narrow(sa.select(jobs.c.job_id), which).correlate(None)
        chosen = chosen.where(self._access.condition("admin"))
        removal = dead_letters.delete().where(dead_letters.c.job_id.in_(chosen))
        with self._db.exclusive() as conn:
            return conn.execute(removal).rowcount

    def _controlled(self, job_id: str) -> Job:
        """A job that only an admin may start, only an admin may stop or repeat."""
        job = self.get(job_id)
        role: Role = "write" if job.kind in kinds.READING else "admin"
        self._access.require(role, job.kb_name, everywhere=job.kind in kinds.NAMESPACE_WIDE)
        return job

    def _narrow(self, query: AnySelect, which: JobFilter) -> AnySelect:
        query = query.join_from(jobs, knowledge_bases).where(visible(self._access))
        if which.kinds is not None:
            query = query.where(among(jobs.c.kind, which.kinds))
        if which.job_ids is not None:
            query = query.where(among(jobs.c.job_id, which.job_ids))
        if which.since is not None:
            query = query.where(jobs.c.updated_at >= which.since)
        if which.activity:
            query = query.where(_ACTIVITY.in_([which.activity]))
        if which.dead_letter:
            query = query.where(jobs.c.job_id.in_(sa.select(dead_letters.c.job_id).correlate(None)))
        equal = {jobs.c.state: which.state, jobs.c.error_code: which.code}
        equal[knowledge_bases.c.name] = which.kb_name
        return query.where(
            *(column == value for column, value in equal.items() if value is not None)
        )


def _one(db: Database, query: AnySelect, job_id: str) -> Job:
    lines = sa.select(*job_log.c["at", "state", "message"]).filter_by(job_id=job_id)
    if (row := db.execute(query.where(jobs.c.job_id == job_id)).first()) is None:
        raise NotFound(f"There is no job {job_id!r}. `eagle-rag jobs list` shows them.")
    log = [(row.created_at, "PENDING", "accepted"), *db.execute(lines.order_by("id"))]
    return _job(row, [LogLine(at, TaskState(state), text) for at, state, text in log])


def _job(row: AnyRow, log: Sequence[LogLine] = ()) -> Job:
    error = Fault(row.error_code, row.error_message) if row.error_code else None
    at = {"state": TaskState(row.state), "step": row.step.rpartition(".")[2]}
    flags = {"running": row.lease_until is not None, "dead_letter": bool(row.dead_letter)}
    return from_row(Job, row, **at, **flags, error=error, result=row.payload.get("result"), log=log)
