"""What runners record about themselves and the queues, and the pruning that bounds it."""

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress

import sqlalchemy as sa

from eagle_rag.db import among, now, upsert
from eagle_rag.db.schema import (
    contents,
    dead_letters,
    facts,
    jobs,
    metric_samples,
    notifications,
    workers,
)
from eagle_rag.errors import Unavailable
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import QUEUES, UNFINISHED, TaskState

SAMPLE_SECONDS = 30
_PRUNE_SECONDS, _PRUNE_ROWS = 3600, 5000
_ENDED = jobs.c.state.in_([TaskState.SUCCESS, TaskState.FAILED])


class Presence:
    """A worker's row in `workers`, from which /health learns who serves each queue."""

    def __init__(
        self,
        ledger: Ledger,
        plugins: Mapping[str, str],
        queues: Sequence[str] = QUEUES,
        name: str | None = None,
    ) -> None:
        self._db, self._name = ledger.db, name or f"{os.getpid()}@{socket.gethostname()}"
        self._about = {"queues": list(queues), "plugins": dict(plugins)}

    def renew(self) -> None:
        with self._db.write() as conn:
            values = self._about | {"seen_at": now()}
            row = upsert(conn, workers).values(name=self._name, **values)
            conn.execute(row.on_conflict_do_update(index_elements=["name"], set_=values))

    def leave(self) -> None:
        with suppress(Unavailable), self._db.write() as conn:
            conn.execute(workers.delete().filter_by(name=self._name))


def host_is_present(ledger: Ledger) -> bool:
    lately = now() - 4 * max(ledger.settings.lease, ledger.settings.sweep_interval)
    here = workers.c.name.endswith(f"@{socket.gethostname()}", autoescape=True)
    with ledger.db.read() as conn:
        return bool(conn.scalar(sa.select(workers.c.name).where(here, workers.c.seen_at > lately)))


def sample_queue_metrics(ledger: Ledger) -> None:
    """Record each queue's depth, unless another sweeper has done so for this half minute."""
    with ledger.db.read() as conn:
        at = int(conn.execute(sa.select(now())).scalar_one()) // SAMPLE_SECONDS * SAMPLE_SECONDS
        if conn.scalar(sa.select(metric_samples.c.at).filter_by(at=at).limit(1)):
            return
        counts = map(sa.func.count, jobs.c["due_at", "lease_until", "parked_on"])
        depths = sa.select(jobs.c.queue, *counts).where(jobs.c.state.in_(UNFINISHED))
        found = {queue: rest for queue, *rest in conn.execute(depths.group_by(jobs.c.queue))}
        lately = sa.and_(jobs.c.updated_at >= at - SAMPLE_SECONDS, jobs.c.updated_at < at)
        ended = sa.select(jobs.c.queue, sa.func.count()).where(_ENDED, lately)
        finished = dict(conn.execute(ended.group_by(jobs.c.queue)).all())
    rows = [
        dict(zip(("waiting", "running", "parked"), found.get(queue, (0, 0, 0)), strict=True))
        | {"at": at, "queue": queue, "finished": finished.get(queue, 0)}
        for queue in QUEUES
    ]
    with ledger.db.write() as conn:
        conn.execute(upsert(conn, metric_samples).on_conflict_do_nothing(), rows)


def prune(ledger: Ledger) -> None:
    """Once an hour, in one of all the sweepers, drop the history that has grown old."""
    hour = sa.select(facts.c.value).filter_by(name="pruned_hour")
    with ledger.db.read() as conn:
        moment, last = conn.execute(sa.select(now())).scalar_one(), conn.scalar(hour)
    if last == (present := int(moment // _PRUNE_SECONDS)):
        return
    old = moment - ledger.settings.history_days * 86_400
    with ledger.db.write(exclusive=True) as conn:
        if conn.scalar(hour) == present:
            return
        mark = upsert(conn, facts).values(name="pruned_hour", value=present)
        conn.execute(mark.on_conflict_do_update(index_elements=["name"], set_={"value": present}))
    # A content's status is derived from its jobs, so those stay for as long as it does.
    needed = sa.or_(
        sa.exists().where(contents.c.id == jobs.c.content_id),
        sa.exists().where(dead_letters.c.job_id == jobs.c.job_id),
    )
    for key, outdated in (
        (jobs.c.job_id, sa.and_(_ENDED, jobs.c.updated_at < old, ~needed)),
        (notifications.c.id, notifications.c.created_at < old),
        (metric_samples.c.at, metric_samples.c.at < int(old)),
        (workers.c.name, workers.c.seen_at < moment - _PRUNE_SECONDS),
    ):
        while True:
            with ledger.db.read() as conn:
                some = conn.scalars(sa.select(key).where(outdated).limit(_PRUNE_ROWS)).all()
            if not some:
                break
            with ledger.db.write() as conn:
                conn.execute(key.table.delete().where(among(key, some), outdated))
