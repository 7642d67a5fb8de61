"""Samples of each queue's depth, and the pruning that bounds all history."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag.db import Condition, Database, facts
from eagle_rag.db.schema import dead_letters, jobs, metric_samples, notifications, workers
from eagle_rag.db.sql import among, columns, now, upsert
from eagle_rag.tasks.state import QUEUES, UNFINISHED, TaskState

SAMPLE_SECONDS = 30
_PRUNE_SECONDS, _PRUNE_ROWS = 3600, 5000
_ENDED = jobs.c.state.in_([TaskState.SUCCESS, TaskState.FAILED])


@dataclass(frozen=True, slots=True)
class Sample:
    at: int
    queue: str
    waiting: int
    running: int
    parked: int
    finished: int  # since the sample before


def samples(db: Database, seconds: float) -> list[Sample]:
    query = sa.select(*columns(metric_samples, Sample)).order_by("at", "queue")
    return [Sample(*row) for row in db.execute(query.where(metric_samples.c.at >= now() - seconds))]


def sample_queue_metrics(db: Database) -> None:
    """Record each queue's depth, unless another sweeper has done so for this half minute."""
    at = int(db.time()) // SAMPLE_SECONDS * SAMPLE_SECONDS
    if db.scalar(sa.select(metric_samples.c.at).filter_by(at=at).limit(1)):
        return
    counts = map(sa.func.count, jobs.c["due_at", "lease_until", "parked_on"])
    depths = sa.select(jobs.c.queue, *counts).where(jobs.c.state.in_(UNFINISHED))
    found = {queue: (a, b, c) for queue, a, b, c in db.execute(depths.group_by(jobs.c.queue))}
    # Since the last sample, however long ago: a server may stop before its next one.
    since = db.scalar(sa.select(sa.func.max(metric_samples.c.at))) or 0
    lately = sa.select(jobs.c.updated_at, jobs.c.queue).where(_ENDED, jobs.c.updated_at >= since)
    finished = Counter(
        ((int(ended) // SAMPLE_SECONDS + 1) * SAMPLE_SECONDS, queue)
        for ended, queue in db.execute(lately.where(jobs.c.updated_at < at))
    )
    idle = dict.fromkeys(finished, (0, 0, 0))
    slots = idle | {(at, queue): found.get(queue, (0, 0, 0)) for queue in QUEUES}
    names = metric_samples.c.keys()
    rows = [
        dict(zip(names, (*slot, *depth, finished[slot]), strict=True))
        for slot, depth in slots.items()
    ]
    with db.write() as conn:
        conn.execute(upsert(conn, metric_samples).on_conflict_do_nothing(), rows)


def prune(db: Database, days: float, still_needed: Condition) -> None:
    """Once an hour, in one of all the sweepers, drop old history but for the jobs still needed."""
    moment = db.time()
    if facts.recall(db, "pruned_hour") == (hour := int(moment // _PRUNE_SECONDS)):
        return
    with db.exclusive() as conn:
        if facts.recall(conn, "pruned_hour") == hour:
            return
        facts.record(conn, "pruned_hour", hour)
    old = moment - days * 86_400
    needed = still_needed | sa.exists().where(dead_letters.c.job_id == jobs.c.job_id)
    for key, outdated in (
        (jobs.c.job_id, sa.and_(_ENDED, jobs.c.updated_at < old, ~needed)),
        (notifications.c.id, notifications.c.created_at < old),
        (metric_samples.c.at, metric_samples.c.at < int(old)),
        (workers.c.name, workers.c.seen_at < moment - _PRUNE_SECONDS),
    ):
        while some := db.scalars(sa.select(key).where(outdated).limit(_PRUNE_ROWS)).all():
            with db.write() as conn:
                conn.execute(key.table.delete().where(among(key, some), outdated))
