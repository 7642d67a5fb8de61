"""The one policy for work that fails, whichever runner ran it."""

import random
import re
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from eagle_rag.db import Exclusive
from eagle_rag.db.schema import dead_letters, job_log, jobs, notifications, outages, workers
from eagle_rag.db.sql import among, now, upsert
from eagle_rag.errors import Crash, EagleError, Fatal, Unavailable
from eagle_rag.tasks.ledger import LEASE_COLUMNS, NO_ERROR, Ledger
from eagle_rag.tasks.state import Lease, TaskState
from eagle_rag.telemetry import log

Probes = dict[str, Callable[[], None]]
"""By part, a call that raises Unavailable while that part is out."""

_WORKER_GONE = "Its worker stopped before the step ended."
_DOUBLINGS = 3  # of the wait before a retry
_RELAPSE = 600  # seconds within which a part that fails before any job is done was never back
_SLACK, _LEASES = 1, 10  # seconds and leases by which a time may lie ahead
_FULL = re.compile("No space left on device|Disk quota exceeded|disk is full|not enough space")


class NotInUse(Exception):
    """From the probe of a part that may be turned on and off while we run."""


def handle(ledger: Ledger, leases: Sequence[Lease], error: Exception, probes: Probes) -> None:
    """Park, retry or fail the jobs, as the error calls for."""
    if isinstance(error, OSError | Unavailable) and _FULL.search(str(error)):
        # A probe writes so little that it may pass.
        part = error.part if isinstance(error, Unavailable) else "disk"
        error = Unavailable(part, "Its disk is full. Free some space.", certain=True)
    if isinstance(error, Unavailable) and (error.certain or is_out(error.part, probes)):
        with ledger.db.exclusive() as conn:
            if held := ledger.held(conn, leases):
                _park(ledger, conn, _with_those_in_line(conn, held), error)
    elif len(leases) > 1:
        ledger.release(leases, solo=True)  # one job's fault must not cost the others
    else:
        with ledger.db.exclusive(leases[0].kb_id) as conn:
            if ledger.held(conn, leases):
                _count_failure(ledger, conn, leases[0], error)


def expire(ledger: Ledger, everything: bool = False) -> int:
    """Take back the jobs whose workers have died or frozen."""
    late = jobs.c.lease_until.is_not(None) if everything else jobs.c.lease_until < now()
    query = sa.select(*LEASE_COLUMNS).where(late)
    if ledger.db.scalar(query.limit(1)) is None:
        return 0
    with ledger.db.exclusive() as conn:
        rows = conn.execute(query.with_for_update(skip_locked=True)).all()
        for row in rows:
            _count_failure(ledger, conn, Lease(*row), Crash(_WORKER_GONE))
    return len(rows)


def follow_clock(ledger: Ledger) -> None:
    """After the clock was set back, move back what it dated in the future, or jobs would wait."""
    ahead = jobs.c.updated_at - now()
    dated = sa.and_(jobs.c.state.in_(list(TaskState)), jobs.c.updated_at > now() + _SLACK)
    longest = _LEASES * ledger.settings.lease  # other workers may have longer ones than ours
    leased = jobs.c.lease_until > now() + longest
    seen = workers.c.seen_at > now() + _SLACK
    if not ledger.db.scalar(sa.select(sa.or_(*map(sa.exists().where, (dated, leased, seen))))):
        return
    times = ("due_at", "lease_until", "rank", "created_at", "updated_at")
    with ledger.db.exclusive() as conn:
        conn.execute(jobs.update().where(dated).values({t: jobs.c[t] - ahead for t in times}))
        conn.execute(jobs.update().where(leased).values(lease_until=now() + ledger.settings.lease))
        conn.execute(workers.update().where(seen).values(seen_at=now()))
    log.warning("the clock was set back; jobs follow it")


def park_if_idle(ledger: Ledger, error: Unavailable) -> None:
    """Park every due job, unless one is running: then others can still reach the part."""
    running = sa.select(jobs.c.job_id).where(jobs.c.lease_until > now()).limit(1)
    due = sa.select(jobs.c.job_id).where(jobs.c.due_at <= now()).with_for_update(skip_locked=True)
    with ledger.db.exclusive() as conn:
        if not conn.scalar(running) and (ids := conn.scalars(due).all()):
            ledger.end_backoff(conn, ids)
            _park(ledger, conn, ids, error)


def unpark(
    ledger: Ledger, probes: Probes, should_probe: Callable[[str, float], bool] | None = None
) -> None:
    """Resume the jobs whose outage is over. `should_probe` gets each part, and its outage's age."""
    query = sa.select(outages.c.part, now() - outages.c.began_at).filter_by(ended_at=None)
    for part, age in ledger.db.execute(query):
        if (not should_probe or should_probe(part, age)) and not is_out(part, probes):
            _resume(ledger, part)


def _resume(ledger: Ledger, part: str) -> None:
    with ledger.db.exclusive() as conn:
        ending = outages.update().filter_by(part=part, ended_at=None).values(ended_at=now())
        if conn.execute(ending).rowcount:
            conn.execute(notifications.insert().values(**_end_of(part), created_at=now()))
        ids = conn.scalars(sa.select(jobs.c.job_id).filter_by(parked_on=part)).all()
        ledger.move(conn, ids, TaskState.PENDING, due_at=now(), **NO_ERROR)
    log.info("%s is back; %d jobs resume", part, len(ids))


def _end_of(part: str) -> dict[str, str]:
    return {"kind": "outage_ended", "message": f"The outage of {part} is over. Jobs resume."}


def dead_letter(ledger: Ledger, conn: Exclusive, job_id: str, code: str, message: str) -> None:
    """Fail a job and keep a dead letter for it."""
    ledger.fail(conn, [job_id], code, message)
    conn.execute(dead_letters.insert().values(job_id=job_id, created_at=now()))


def is_out(part: str, probes: Probes) -> bool:
    try:
        if part in probes:
            probes[part]()
    except Unavailable:
        return True
    except NotInUse:
        pass
    return False


def _count_failure(ledger: Ledger, conn: Exclusive, lease: Lease, error: Exception) -> None:
    if isinstance(error, EagleError):
        code, message = error.code, str(error)
    else:
        code, message = "internal", f"{type(error).__name__}: {error}"
    message = message[:1000].replace("\0", "").encode(errors="replace").decode()
    log.warning("job %s failed in %s: %s", lease.job_id, lease.step, code)
    step, usual = ledger.steps.get(lease.step), ledger.settings
    retries = usual.max_retries if not step or step.max_retries is None else step.max_retries
    first = usual.retry_backoff if not step or step.retry_backoff is None else step.retry_backoff
    if isinstance(error, Fatal):
        ledger.fail(conn, [lease.job_id], code, message)
    elif lease.failures >= retries:
        advice = f"Gave up after try {lease.failures + 1}; see `eagle-rag dead-letters list`."
        dead_letter(ledger, conn, lease.job_id, code, f"{message.rstrip('.')}. {advice}")
    else:
        backoff = first * 2 ** min(lease.failures, _DOUBLINGS) * random.uniform(0.9, 1.1)
        ledger.move(
            conn,
            [lease.job_id],
            TaskState.RETRYING,
            message,
            due_at=now() + (0 if isinstance(error, Crash) else backoff),
            failures=lease.failures + 1,
            solo=True,
            error_code=code,
            error_message=message,
        )


def _with_those_in_line(conn: sa.Connection, leases: list[Lease]) -> list[str]:
    # Jobs in line for the same step would each meet the same outage, one timeout at a time.
    in_line = sa.select(jobs.c.job_id).where(
        jobs.c.due_at <= now(),
        jobs.c.step == leases[0].step,
        jobs.c.kb_id == leases[0].kb_id,
        jobs.c.state != TaskState.RETRYING,
    )
    ids = [lease.job_id for lease in leases]
    return ids + list(conn.scalars(in_line.with_for_update(skip_locked=True)))


def _park(ledger: Ledger, conn: Exclusive, ids: Sequence[str], error: Unavailable) -> None:
    why = {"error_code": error.code, "error_message": str(error)}
    ledger.move(conn, ids, TaskState.RETRYING, None, parked_on=error.part, **why)
    if (resumed := record_outage(conn, error)) is not None:
        # Or the log would grow with every probe that passes, as those of a full disk do.
        began = (job_log.c.at >= resumed, job_log.c.message.startswith("began:"))
        conn.execute(job_log.delete().where(among(job_log.c.job_id, ids), *began))
    latest = sa.select(sa.func.max(job_log.c.id)).where(among(job_log.c.job_id, ids))
    told = sa.select(job_log.c.job_id).filter_by(message=str(error))
    told = told.where(job_log.c.id.in_(latest.group_by(job_log.c.job_id).correlate(None)))
    ledger.log(conn, list(set(ids) - set(conn.scalars(told))), str(error))


def _false_end(conn: Exclusive, part: str) -> Any:
    """When its last outage seemed to end, if that was lately and no job has been done since."""
    done = sa.exists().where(
        jobs.c.state == TaskState.SUCCESS, jobs.c.updated_at >= outages.c.ended_at
    )
    ended = sa.select(outages.c.ended_at).filter_by(part=part)
    return conn.scalar(ended.where(outages.c.ended_at > now() - _RELAPSE, ~done))


def record_outage(conn: Exclusive, error: Unavailable) -> Any:
    """Notify once for each outage. If this one only seemed to end, returns when."""
    ongoing = {"reason": error.reason, "ended_at": None}
    known = outages.update().filter_by(part=error.part).values(ongoing)
    if (resumed := _false_end(conn, error.part)) is None:
        known = known.filter_by(ended_at=None)
    else:
        untrue = notifications.delete().filter_by(**_end_of(error.part))
        conn.execute(untrue.where(notifications.c.created_at >= resumed))
    if not conn.execute(known).rowcount:
        fresh = ongoing | {"began_at": now()}
        record = upsert(conn, outages).values(part=error.part, **fresh)
        conn.execute(record.on_conflict_do_update(index_elements=["part"], set_=fresh))
        message = f"{str(error).rstrip('.')}. Jobs wait, and will resume by themselves."
        conn.execute(
            notifications.insert().values(kind="outage", message=message, created_at=now())
        )
        log.error("%s", message)
    return resumed
