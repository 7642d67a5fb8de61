"""The job table. A row is the truth about its job; a message can only name one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from eagle_rag import telemetry
from eagle_rag.config.deployment import Celery
from eagle_rag.db import AnySelect, Database, after_commit, among, now
from eagle_rag.db.schema import dead_letters, job_log, jobs
from eagle_rag.tasks.state import (
    ALLOWED_TRANSITIONS,
    LEASE_COLUMNS,
    QUEUES,
    UNFINISHED,
    IllegalTransition,
    Lease,
    LeaseLost,
    Order,
    TaskState,
)

_BATCH_JOBS = 200
_IDLE = {"due_at": None, "lease_until": None, "parked_on": None}
NO_ERROR: Mapping[str, Any] = {"error_code": None, "error_message": None}
# As an expression, or SQLite would scan the index of states instead of looking up the ids.
STATE = jobs.c.state + ""


@dataclass(frozen=True, slots=True)
class Step:
    """Where and when one kind of work runs."""

    name: str  # also its Celery task's name
    queue: str
    stage: TaskState
    # Its jobs yield to those made up to this many seconds later: a priority that cannot starve.
    delay: float = 0
    batch_weight: int = 0  # light jobs run together, up to this weight in all
    max_retries: int | None = None  # these two replace the settings
    retry_backoff: float | None = None


class Ledger:
    def __init__(self, db: Database, settings: Celery) -> None:
        self.db, self.settings = db, settings
        self.steps: dict[str, Step] = {}
        # Called with the ids of jobs that ended or were revived, inside that transaction.
        self.on_outcome: list[Callable[[sa.Connection, Sequence[str]], None]] = []
        # Called with the queues in which jobs have come to wait, after the commit.
        self.on_waiting: list[Callable[[Sequence[str]], None]] = []

    def add(self, conn: sa.Connection, orders: Sequence[Order]) -> None:
        if not orders:
            return
        moment, trace = conn.execute(sa.select(now())).scalar_one(), telemetry.trace_context()
        same = {"created_at": moment, "updated_at": moment, "trace": trace}
        rows = [
            {name: value for name, value in asdict(order).items() if name != "wait"}
            | same
            | {
                "state": TaskState.PENDING,
                "due_at": moment + order.wait,
                "queue": self.steps[order.step].queue,
                # Of jobs made together the heavy go first, so that none is left to run alone.
                "rank": moment + self.steps[order.step].delay - order.weight / 1e9,
            }
            for order in orders
        ]
        conn.execute(jobs.insert(), rows)
        self._announce(conn, list({self.steps[order.step].queue for order in orders}))

    def claim(self, **wanted: str) -> list[Lease]:
        """Lease the next due job, and the light jobs that can run with it.

        `wanted` narrows the choice of the first by `job_id`, `step` or `queue`.
        """
        due = (
            sa.select(*LEASE_COLUMNS, jobs.c.solo)
            .where(jobs.c.due_at <= now())
            .order_by(jobs.c.rank)
            .with_for_update(skip_locked=True)
        )
        with self.db.write() as conn:
            first = conn.execute(due.filter_by(**wanted).where(self._known()).limit(1)).first()
            if first is None:
                return []
            batch, room = [first], self.steps[first.step].batch_weight - first.weight
            if room > 0 and not first.solo:
                for row in conn.execute(due.filter_by(step=first.step).limit(_BATCH_JOBS)):
                    fits = row.kb_id == first.kb_id and row.weight <= room and not row.solo
                    if fits and row.job_id != first.job_id:
                        batch.append(row)
                        room -= row.weight
            ids = [row.job_id for row in batch]
            self.end_backoff(conn, ids)
            until = now() + self.settings.lease
            stage = self.steps[first.step].stage
            self.move(conn, ids, stage, token=jobs.c.token + 1, lease_until=until)
        return [Lease(row.job_id, row.token + 1, *row[2:-1]) for row in batch]

    def next_due(self, queue: str, count: int) -> list[tuple[str, str]]:
        """The steps and ids of the jobs that are first in line."""
        query = sa.select(jobs.c.step, jobs.c.job_id).filter_by(queue=queue)
        query = query.where(jobs.c.due_at <= now(), self._known()).order_by(jobs.c.rank)
        with self.db.read() as conn:
            return [(step, job_id) for step, job_id in conn.execute(query.limit(count))]

    def end_backoff(self, conn: sa.Connection, ids: Sequence[str]) -> None:
        retrying = jobs.update().where(among(jobs.c.job_id, ids), STATE.in_(["RETRYING"]))
        conn.execute(retrying.values(state=TaskState.PENDING))

    def renew(self, leases: Sequence[Lease]) -> bool:
        """Extend the leases. False if none is held any more."""
        with self.db.write() as conn:
            held = [lease.job_id for lease in self.held(conn, leases, lock=False)]
            # A locked row is being written by its own step, and cannot be taken back meanwhile.
            free = sa.select(jobs.c.job_id).where(
                among(jobs.c.job_id, held), jobs.c.lease_until.is_not(None)
            )
            conn.execute(
                jobs.update()
                .where(jobs.c.job_id.in_(free.with_for_update(skip_locked=True)))
                .values(lease_until=now() + self.settings.lease)
            )
        return bool(held)

    def held(self, conn: sa.Connection, leases: Sequence[Lease], lock: bool = True) -> list[Lease]:
        query = sa.select(jobs.c.job_id, jobs.c.token).where(
            among(jobs.c.job_id, (lease.job_id for lease in leases)),
            jobs.c.lease_until.is_not(None),
        )
        current = set(map(tuple, conn.execute(_locked(query) if lock else query)))
        return [lease for lease in leases if (lease.job_id, lease.token) in current]

    @contextmanager
    def fenced(self, leases: Sequence[Lease], exclusive: bool = False) -> Iterator[sa.Connection]:
        """A transaction that commits only if every lease is still held."""
        with self.db.write(exclusive) as conn:
            if len(self.held(conn, leases)) < len(leases):
                raise LeaseLost
            yield conn

    def advance(
        self,
        conn: sa.Connection,
        leases: Sequence[Lease],
        step: str,
        *,
        cursor: Mapping[str, Any] | None = None,
        done: int = 0,
        total: int = 0,
        wait: float = 0,
    ) -> None:
        """Record progress, and queue the next step or slice. Progress forgives past failures."""
        if not leases:
            return
        before, after = self.steps[leases[0].step], self.steps[step]
        self.move(
            conn,
            [lease.job_id for lease in leases],
            after.stage,
            note=None if before is after else f"next: {step.rpartition('.')[2]}",
            step=step,
            queue=after.queue,
            rank=jobs.c.rank + (after.delay - before.delay),
            due_at=now() + wait,
            cursor=cursor,
            done=done,
            total=total,
            failures=0,
            solo=False,
            **NO_ERROR,
        )

    def finish(self, conn: sa.Connection, leases: Sequence[Lease]) -> None:
        """End jobs in SUCCESS. The transaction must be exclusive."""
        ids = [lease.job_id for lease in leases]
        self.move(conn, ids, TaskState.SUCCESS, "done", cursor=None, failures=0, **NO_ERROR)

    def fail(self, conn: sa.Connection, ids: Sequence[str], code: str, message: str) -> None:
        """End jobs in FAILED, fencing whoever runs them. The transaction must be exclusive."""
        self.move(conn, ids, TaskState.FAILED, message, error_code=code, error_message=message)

    def abort(
        self, conn: sa.Connection, which: sa.ColumnElement[bool], code: str, message: str
    ) -> list[str]:
        """Fail the matching jobs that are unfinished. The transaction must be exclusive."""
        query = sa.select(jobs.c.job_id).where(which, STATE.in_(UNFINISHED))
        ids = list(conn.scalars(_locked(query)))
        self.fail(conn, ids, code, message)
        return ids

    def revive(self, conn: sa.Connection, ids: Sequence[str]) -> None:
        """Run FAILED jobs again from where they stopped. The transaction must be exclusive."""
        if ids:
            conn.execute(dead_letters.delete().where(among(dead_letters.c.job_id, ids)))
            self.move(conn, ids, TaskState.PENDING, "retry", due_at=now(), failures=0, **NO_ERROR)
            self._report(conn, ids)

    def release(self, leases: Sequence[Lease], solo: bool = False) -> None:
        """Hand jobs back at no cost, if they are still ours."""
        with self.db.write() as conn:
            ids = [lease.job_id for lease in self.held(conn, leases)]
            stage = self.steps[leases[0].step].stage
            self.move(conn, ids, stage, due_at=now(), solo=solo or jobs.c.solo)

    def move(
        self,
        conn: sa.Connection,
        ids: Sequence[str],
        state: TaskState,
        note: str | None = None,
        **values: Any,
    ) -> None:
        """Change state. The UPDATE itself refuses an edge that ALLOWED_TRANSITIONS lacks."""
        if not ids:
            return
        origins = [origin for origin, targets in ALLOWED_TRANSITIONS.items() if state in targets]
        chosen = among(jobs.c.job_id, ids)
        moved = conn.execute(
            jobs.update()
            .where(chosen, STATE.in_(origins))
            .values(_IDLE | values | {"state": state, "updated_at": now()})
        )
        if moved.rowcount != len(ids):
            raise IllegalTransition(f"Only a job that is {' or '.join(origins)} can be {state}.")
        if note:
            lines = sa.select(jobs.c.job_id, jobs.c.updated_at, jobs.c.state, sa.literal(note))
            columns = ["job_id", "at", "state", "message"]
            conn.execute(job_log.insert().from_select(columns, lines.where(chosen)))
        if state not in UNFINISHED:
            self._report(conn, ids)
        elif "due_at" in values:
            self._announce(conn, [values["queue"]] if "queue" in values else QUEUES)

    def _known(self) -> sa.ColumnElement[bool]:
        """Other steps are a newer release's or a plugin's, and wait for a worker that has them."""
        return among(jobs.c.step + "", self.steps)

    def _report(self, conn: sa.Connection, ids: Sequence[str]) -> None:
        for listener in self.on_outcome:
            listener(conn, ids)

    def _announce(self, conn: sa.Connection, queues: Sequence[str]) -> None:
        for listener in self.on_waiting:
            after_commit(conn, partial(listener, queues))


def _locked(query: AnySelect) -> AnySelect:
    return query.order_by(jobs.c.job_id).with_for_update()  # in one order, against deadlock
