"""The job table. A row is the truth about its job; a message can only name one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import sqlalchemy as sa

from eagle_rag import telemetry
from eagle_rag.config.deployment import Celery
from eagle_rag.db import Condition, Database, Exclusive, after_commit
from eagle_rag.db.schema import dead_letters, job_log, jobs
from eagle_rag.db.sql import AnySelect, among, columns, now
from eagle_rag.tasks.queries import STATE, find, matching
from eagle_rag.tasks.state import (
    ALLOWED_TRANSITIONS,
    QUEUES,
    UNFINISHED,
    IllegalTransition,
    JobType,
    Lease,
    LeaseLost,
    More,
    NewJob,
    Plan,
    Step,
    TaskState,
)

_BATCH_JOBS = 500
_IDLE = {"due_at": None, "lease_until": None, "parked_on": None}
_FROM_THE_START = More()
NO_ERROR: Mapping[str, Any] = {"error_code": None, "error_message": None}
LEASE_COLUMNS = columns(jobs, Lease)


class Ledger:
    def __init__(self, db: Database, settings: Celery, plan: Callable[[], Plan]) -> None:
        """`plan` is not called for a process that only reads, and so need not load the steps."""
        self.db, self.settings, self.plan = db, settings, plan

    @property
    def steps(self) -> dict[str, Step]:
        return self.plan().steps

    @property
    def types(self) -> dict[str, JobType]:
        return self.plan().types

    def add(self, conn: sa.Connection, new: Sequence[NewJob]) -> None:
        if not new:
            return
        moment, trace = conn.execute(sa.select(now())).scalar_one(), telemetry.trace_context()
        same = {"created_at": moment, "updated_at": moment, "trace": trace}
        rows: list[dict[str, Any]] = []
        for job in new:
            first = job.step or self.types[job.kind].first
            step = first if isinstance(first, Step) else first(job)
            row = {"job_id": job.job_id, "kind": job.kind, "state": TaskState.PENDING}
            about = {"kb_id": job.kb_id, "content_id": job.content_id, "payload": job.payload}
            # Of jobs made together the heavy go first, so that none is left to run alone.
            order = {"weight": job.weight, "rank": moment + step.delay + job.lag - job.weight / 1e9}
            place = {"step": step.name, "queue": step.queue, "due_at": moment + job.wait}
            rows.append({**row, **about, **order, **place, **same})
        conn.execute(jobs.insert(), rows)
        after_commit(conn, partial(self.plan().wake, list({row["queue"] for row in rows})))

    def add_once(self, conn: Exclusive, job: NewJob, since: float = 0) -> str:
        """Queue a job, unless the same one, made after `since`, is under way. Returns its id."""
        for twin in find(conn, matching(job.kind, kb_id=job.kb_id, states=UNFINISHED)):
            if twin.payload == job.payload and twin.created_at >= since:
                return twin.job_id
        self.add(conn, [job])
        return job.job_id

    def claim(self, **wanted: str) -> list[Lease]:
        """Lease the next due job, and the light jobs that can run with it.

        `wanted` narrows the choice of the first by `job_id`, `step` or `queue`.
        """
        due = (
            sa.select(*LEASE_COLUMNS, jobs.c.solo, jobs.c.state)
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
            # Not for each slice, or a long document's log would have a line for every few pages.
            if begun := [row.job_id for row in batch if not row.cursor or row.state != stage]:
                self.log(conn, begun, f"began: {first.step.rpartition('.')[2]}")
        return [Lease(row.job_id, row.token + 1, *row[2:-2]) for row in batch]

    def next_due(self, queue: str, count: int) -> list[tuple[str, str]]:
        """The steps and ids of the jobs that are first in line."""
        query = sa.select(jobs.c.step, jobs.c.job_id).filter_by(queue=queue)
        query = query.where(jobs.c.due_at <= now(), self._known()).order_by(jobs.c.rank)
        return [(step, job_id) for step, job_id in self.db.execute(query.limit(count))]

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
        is_local = self.steps[leases[0].step].keeps_to_its_base
        with self.db.write(exclusive, leases[0].kb_id if is_local else None) as conn:
            if len(self.held(conn, leases)) < len(leases):
                raise LeaseLost
            yield conn

    def advance(
        self, conn: sa.Connection, leases: Sequence[Lease], step: Step, more: More = _FROM_THE_START
    ) -> None:
        """Record progress, and queue the next step or slice. Progress forgives past failures."""
        if not leases:
            return
        before = self.steps[leases[0].step]
        self.move(
            conn,
            [lease.job_id for lease in leases],
            step.stage,
            note=None if before is step else f"next: {step.name.rpartition('.')[2]}",
            step=step.name,
            queue=step.queue,
            rank=jobs.c.rank + (step.delay - before.delay),
            due_at=now() + more.wait,
            cursor=more.cursor,
            done=more.done,
            total=more.total,
            failures=0,
            solo=False,
            **NO_ERROR,
        )

    def finish(self, conn: sa.Connection, leases: Sequence[Lease], **values: Any) -> None:
        """End jobs in SUCCESS, passing through the stages that they had no work in."""
        ids, stages = [lease.job_id for lease in leases], [*TaskState]
        if leases:
            reached = stages.index(self.steps[leases[0].step].stage)
            for stage in stages[reached + 1 : stages.index(TaskState.INDEXING) + 1]:
                self.move(conn, ids, stage, lease_until=now())
        values |= {"cursor": None, "failures": 0, **NO_ERROR}
        self.move(conn, ids, TaskState.SUCCESS, "done", **values)

    def fail(self, conn: Exclusive, ids: Sequence[str], code: str, message: str) -> None:
        """End jobs in FAILED. Whoever runs them can write nothing more."""
        self.move(conn, ids, TaskState.FAILED, message, error_code=code, error_message=message)

    def abort(self, conn: Exclusive, which: Condition, code: str, message: str) -> list[str]:
        """Fail the matching jobs that are unfinished."""
        query = sa.select(jobs.c.job_id).where(which, STATE.in_(UNFINISHED))
        ids = list(conn.scalars(_locked(query)))
        self.fail(conn, ids, code, message)
        return ids

    def revive(self, conn: Exclusive, which: Condition) -> list[str]:
        """Run the matching FAILED jobs again, from where they stopped."""
        ids = list(conn.scalars(sa.select(jobs.c.job_id).where(which, STATE == TaskState.FAILED)))
        if ids:
            conn.execute(dead_letters.delete().where(among(dead_letters.c.job_id, ids)))
            self.move(conn, ids, TaskState.PENDING, "retry", due_at=now(), failures=0, **NO_ERROR)
            self._report(conn, ids)
        return ids

    def amend(self, conn: sa.Connection, which: Condition, **carried: Any) -> None:
        """Change the payload, cursor or weight of jobs, and leave their state as it is."""
        conn.execute(jobs.update().where(which).values(carried))

    def erase(self, conn: Exclusive, which: Condition, message: str) -> None:
        """Keep the jobs, for callers who hold their ids, but with no word of what they were for."""
        ids = sa.select(jobs.c.job_id).where(which)
        conn.execute(job_log.delete().where(job_log.c.job_id.in_(ids)))
        error = sa.case((jobs.c.error_code.is_not(None), message))
        self.amend(conn, which, payload={}, cursor=None, error_message=error)

    def requeue_all(self, conn: Exclusive) -> None:
        """After a restore, no worker holds a lease and no outage is known."""
        due = _IDLE | {"due_at": now()}
        conn.execute(jobs.update().where(matching(states=UNFINISHED)).values(due))

    def log(self, conn: sa.Connection, ids: Sequence[str], note: str) -> None:
        lines = sa.select(jobs.c.job_id, now(), jobs.c.state, sa.literal(note))
        names = ["job_id", "at", "state", "message"]
        conn.execute(job_log.insert().from_select(names, lines.where(among(jobs.c.job_id, ids))))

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
        moved = conn.execute(
            jobs.update()
            .where(among(jobs.c.job_id, ids), STATE.in_(origins))
            .values(_IDLE | values | {"state": state, "updated_at": now()})
        )
        if moved.rowcount != len(ids):
            raise IllegalTransition(f"Only a job that is {' or '.join(origins)} can be {state}.")
        if note:
            self.log(conn, ids, note)
        if state not in UNFINISHED:
            self._report(conn, ids)
        elif "due_at" in values:
            queues = [values["queue"]] if "queue" in values else QUEUES
            after_commit(conn, partial(self.plan().wake, queues))

    def _known(self) -> Condition:
        """Other steps are a newer release's or a plugin's, and wait for a worker that has them."""
        return among(jobs.c.step + "", self.steps)

    def _report(self, conn: sa.Connection, ids: Sequence[str]) -> None:
        assert conn.info["exclusive"], "Only an exclusive transaction may end a job."
        by_listener = defaultdict(list)
        query = sa.select(jobs.c.job_id, jobs.c.kind).where(among(jobs.c.job_id, ids))
        for job_id, kind in conn.execute(query).all():
            if kind in self.types and (listener := self.types[kind].on_outcome):
                by_listener[listener].append(job_id)
        for listener, its_ids in by_listener.items():
            listener(Exclusive(conn), its_ids)


def _locked(query: AnySelect) -> AnySelect:
    return query.order_by(jobs.c.job_id).with_for_update()  # in one order, against deadlock
