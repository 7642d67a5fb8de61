"""The queues as the ledger sees them, who works them, and their history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import sqlalchemy as sa

from eagle_rag.db import now
from eagle_rag.db.schema import jobs, metric_samples, workers
from eagle_rag.errors import Unavailable
from eagle_rag.parts import Parts
from eagle_rag.tasks.state import UNFINISHED

_STALL = 60  # seconds for which a due job may wait while nothing moves


@dataclass(frozen=True, slots=True)
class Queue:
    queue: str
    waiting: int = 0  # due now
    delayed: int = 0  # due later, as for a retry
    running: int = 0
    parked: int = 0
    abandoned: int = 0  # its worker's lease ran out
    oldest_waiting_seconds: float = 0
    oldest_parked_seconds: float = 0


@dataclass(frozen=True, slots=True)
class Worker:
    name: str
    queues: Sequence[str]
    plugins: Mapping[str, str]  # versions, by name
    seen_at: float


@dataclass(frozen=True, slots=True)
class Sample:
    at: int
    queue: str
    waiting: int
    running: int
    parked: int
    finished: int  # since the sample before


def depths(parts: Parts) -> list[Queue]:
    due, parked = jobs.c.due_at <= now(), jobs.c.parked_on.is_not(None)
    leases = (jobs.c.lease_until >= now(), jobs.c.lease_until < now())
    tests = (due, jobs.c.due_at > now(), leases[0], parked, leases[1])
    oldest = (sa.func.min(jobs.c.due_at).filter(due), sa.func.min(jobs.c.updated_at).filter(parked))
    query = (
        sa.select(jobs.c.queue, *(sa.func.count().filter(test) for test in tests))
        .add_columns(*(sa.func.coalesce(now() - moment, 0) for moment in oldest))
        .where(jobs.c.state.in_(UNFINISHED))
        .group_by(jobs.c.queue)
    )
    found = {step.queue: Queue(step.queue) for step in parts.ledger.steps.values()}
    with parts.db.read() as conn:
        found |= {row[0]: Queue(*row) for row in conn.execute(query)}
    return [*found.values()]


def live_workers(parts: Parts) -> list[Worker]:
    celery = parts.settings.celery
    recent = workers.c.seen_at > now() - max(celery.lease, 3 * celery.sweep_interval)
    query = sa.select(*(workers.c[item.name] for item in fields(Worker))).where(recent)
    with parts.db.read() as conn:
        return [Worker(*row) for row in conn.execute(query.order_by(workers.c.name))]


def history(parts: Parts, seconds: float) -> list[Sample]:
    columns = (metric_samples.c[item.name] for item in fields(Sample))
    query = sa.select(*columns).where(metric_samples.c.at >= now() - seconds)
    with parts.db.read() as conn:
        return [Sample(*row) for row in conn.execute(query.order_by("at", "queue"))]


def probe(parts: Parts) -> None:
    """Fail if a queue has work and no consumer, or one that no longer takes jobs."""
    queues, on_celery = depths(parts), parts.settings.celery.broker_url is not None
    busy = [queue for queue in queues if queue.waiting or queue.abandoned]
    if not busy:
        return
    served = {name for worker in live_workers(parts) for name in worker.queues}
    faults = []
    for queue in busy:
        # One pool serves all the queues of an embedded home, so any of them may be its progress.
        shared = [queue] if on_celery else queues
        count = queue.waiting + queue.abandoned
        work = f"{queue.queue} has {count:,} waiting job{'s' * (count != 1)}"
        if queue.queue not in served:
            faults.append(f"{work} and no consumer")
        elif queue.oldest_waiting_seconds > _STALL and not _moves(parts, shared):
            faults.append(f"{work}, and its workers took none for {_STALL} s")
    if faults:
        raise Unavailable("workers", "; ".join(faults))


def _moves(parts: Parts, queues: Sequence[Queue]) -> bool:
    if any(queue.running for queue in queues):
        return True
    names = [queue.queue for queue in queues]
    worked = (jobs.c.queue.in_(names), jobs.c.token > 0, jobs.c.updated_at > now() - _STALL)
    with parts.db.read() as conn:
        return conn.scalar(sa.select(jobs.c.job_id).where(*worked).limit(1)) is not None
