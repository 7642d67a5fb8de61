"""Long jobs as a list of phases, each of which works in slices. A slice is safe to repeat."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from eagle_rag.catalog import bases
from eagle_rag.catalog.jobs import Job, Jobs
from eagle_rag.db.schema import jobs, outages
from eagle_rag.errors import Unavailable
from eagle_rag.parts import Parts
from eagle_rag.tasks.ledger import Step
from eagle_rag.tasks.state import KNOWHERE_QUEUE, ROUTER_QUEUE, UNFINISHED, Order, TaskState
from eagle_rag.tasks.work import Work

_INDEXING = TaskState.INDEXING
DELETE = Step("eagle_rag.kb.delete", ROUTER_QUEUE, _INDEXING, -60)
RECOVER = Step("eagle_rag.kb.recover", KNOWHERE_QUEUE, _INDEXING, -120)
# Behind a day's new documents, which these would otherwise hold up for as long as they run.
REBUILD = Step("eagle_rag.kb.rebuild", KNOWHERE_QUEUE, _INDEXING, 86_400)
DROP = Step("eagle_rag.kb.drop_model", KNOWHERE_QUEUE, _INDEXING, 86_400)
COMPACT = Step("eagle_rag.kb.compact", KNOWHERE_QUEUE, _INDEXING, 3600)
VERIFY = Step("eagle_rag.kb.verify", KNOWHERE_QUEUE, _INDEXING, 3600)

Report = Callable[[Job], None]


@dataclass(frozen=True, slots=True)
class More:
    """A phase has another slice to do, which starts at `place`."""

    place: Any = None
    done: int = 0
    total: int = 0
    wait: float = 0


@dataclass(frozen=True, slots=True)
class Slice:
    """What a phase works with."""

    parts: Parts
    work: Work
    payload: Mapping[str, Any]
    last: More  # what this phase returned before; empty at its start
    notes: dict[str, Any]  # kept from slice to slice; its `result` outlives the job

    @property
    def base(self) -> bases.Base:
        return bases.by_id(self.parts.db, self.work.leases[0].kb_id)

    def fenced(self) -> AbstractContextManager[sa.Connection]:
        return self.parts.ledger.fenced(self.work.leases, exclusive=True)

    def after(self, *which: sa.ColumnElement[bool]) -> More | None:
        """Wait for other jobs. If an outage holds them all up, this job parks with them."""
        figures = (sa.func.count(), sa.func.count(jobs.c.parked_on), sa.func.max(jobs.c.parked_on))
        query = sa.select(*figures).where(jobs.c.state.in_(UNFINISHED), *which)
        with self.parts.db.read() as conn:
            left, parked, part = conn.execute(query).one()
            if left and left == parked:
                reason = conn.scalar(sa.select(outages.c.reason).filter_by(part=part))
                raise Unavailable(part, reason or "other jobs wait for it", certain=True)
        total = max(left, self.last.total)
        pause = self.notes["pause"] = min(self.notes.get("pause", 0.03) * 1.3, 2)
        return More(self.last.place, total - left, total, pause) if left else None


Phase = Callable[[Slice], More | None]


def run(parts: Parts, phases: Sequence[Phase], work: Work) -> None:
    """Do one slice. A phase that ends lets the next begin at once."""
    (lease,) = work.leases
    cursor = lease.cursor or {"phase": 0, "place": None, "notes": {}}
    notes, last = dict(cursor["notes"]), More(cursor["place"], lease.done, lease.total)
    for number in range(cursor["phase"], len(phases)):
        work.check()
        if more := phases[number](Slice(parts, work, lease.payload, last, notes)):
            with parts.ledger.fenced(work.leases) as conn:
                parts.ledger.advance(
                    conn,
                    work.leases,
                    lease.step,
                    cursor={"phase": number, "place": more.place, "notes": notes},
                    done=more.done,
                    total=max(more.total, more.done),
                    wait=more.wait,
                )
            return
        last = More()
    with parts.ledger.fenced(work.leases, exclusive=True) as conn:
        payload = {**lease.payload, "result": notes.get("result")}
        ended = jobs.update().filter_by(job_id=lease.job_id)
        conn.execute(ended.values(payload=payload, done=jobs.c.total))
        parts.ledger.finish(conn, work.leases)


def kind(step: Step) -> str:
    return step.name.rpartition(".")[2]


def unfinished(step: Step, kb_id: int) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.state.in_(UNFINISHED), jobs.c.kind == kind(step), jobs.c.kb_id == kb_id)


def order(
    parts: Parts,
    conn: sa.Connection,
    step: Step,
    kb_id: int,
    since: float = 0,
    wait: float = 0,
    **payload: Any,
) -> str:
    """Queue a job, unless the same one, made after `since`, is under way.

    The transaction must be exclusive.
    """
    twins = sa.select(jobs.c.job_id, jobs.c.payload).where(unfinished(step, kb_id))
    for twin in conn.execute(twins.where(jobs.c.created_at >= since)).all():
        if twin.payload == payload:
            return str(twin.job_id)
    job_id = uuid.uuid4().hex
    parts.ledger.add(
        conn, [Order(job_id, kind(step), step.name, kb_id, payload=payload, wait=wait)]
    )
    return job_id


class Caller:
    """The ground of the classes that users call. `start` sees to it that jobs run."""

    def __init__(self, parts: Parts, access: bases.Access, start: Callable[[], None]) -> None:
        self._parts, self._db, self._access, self._start = parts, parts.db, access, start

    def _follow(
        self, job_id: str, wait: bool, report: Report | None, namespace: str | None = None
    ) -> Job:
        """The job as it is now or, with `wait`, once it has ended or an outage has parked it."""
        ledger = Jobs(self._parts.ledger, bases.Access(namespace or self._access.namespace))
        if wait:
            self._start()
        pause = 0.01
        while True:
            job = ledger.get(job_id)
            if not wait or job.state not in UNFINISHED or job.parked_on:
                return job
            if report:
                report(job)
            time.sleep(pause := min(pause * 1.3, 0.25))
