"""Run one claimed step under a heartbeat. Both runners do it this way."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import cast

from eagle_rag import telemetry
from eagle_rag.db import Connection, Database, Exclusive
from eagle_rag.errors import EagleError, Unavailable
from eagle_rag.tasks import failure
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import Interrupted, Lease, LeaseLost, More, Step
from eagle_rag.telemetry import log

Transition = Callable[[Connection, Sequence[Lease]], None]
"""Sends jobs that have completed a step to the next one, or ends them."""


@dataclass(frozen=True, slots=True)
class Work:
    """What a step's function gets: jobs of one step and one knowledge base.

    It must call `complete` or `repeat` for each of them, in the transaction that saves its result.
    """

    ledger: Ledger
    leases: Sequence[Lease]
    complete: Transition
    fail: Callable[[Lease, Exception], None]
    halt: threading.Event = field(default_factory=threading.Event)
    checked: threading.Event = field(default_factory=threading.Event)

    @property
    def db(self) -> Database:
        return self.ledger.db

    @property
    def kb_id(self) -> int:
        return self.leases[0].kb_id

    def commit(self, leases: Sequence[Lease] = ()) -> AbstractContextManager[Exclusive]:
        """A transaction that commits only if we still hold these jobs, or all."""
        fenced = self.ledger.fenced(leases or self.leases, exclusive=True)
        return cast(AbstractContextManager[Exclusive], fenced)

    def repeat(self, conn: Connection, lease: Lease, more: More) -> None:
        self.ledger.advance(conn, [lease], self.ledger.steps[lease.step], more)

    def check(self) -> None:
        """Call between pieces of long work, so that a stop or a cancel takes effect soon."""
        self.checked.set()
        if self.halt.is_set():
            raise Interrupted


class Executor:
    def __init__(self, ledger: Ledger, probes: failure.Probes) -> None:
        self.ledger, self.probes = ledger, probes
        self._steps: dict[str, tuple[Callable[[Work], None], Transition]] = {}
        self._running: dict[int, Work] = {}

    def register(
        self, step: Step, function: Callable[[Work], None], then: Transition | None = None
    ) -> None:
        """Without `then`, a job ends with this step."""
        self.ledger.steps[step.name] = step
        self._steps[step.name] = function, then or self.ledger.finish

    def run(self, leases: Sequence[Lease]) -> None:
        function, then = self._steps[leases[0].step]
        work = Work(self.ledger, leases, then, self._fail_one)
        self._running[id(work)] = work
        if self.ledger.steps[leases[0].step].runs_aside:
            threading.Thread(target=self._run, args=(function, work), daemon=True).start()
        else:
            self._run(function, work)

    def _run(self, function: Callable[[Work], None], work: Work) -> None:
        leases, ended = work.leases, threading.Event()
        threading.Thread(target=self._heartbeat, args=(work, ended), daemon=True).start()
        try:
            with telemetry.shared_span(leases[0].step, [lease.trace for lease in leases]):
                self._attempt(function, work)
        finally:
            ended.set()
            self._running.pop(id(work), None)

    @property
    def busy(self) -> bool:
        """Whether a step runs whose jobs were not handed back."""
        return bool(self._running)

    def interrupt(self) -> None:
        """Stop the steps in flight, and hand their jobs back without waiting for them."""
        for key in list(self._running):
            if work := self._running.pop(key, None):
                work.halt.set()
                with suppress(Unavailable):
                    self.ledger.release(work.leases)

    def _attempt(self, function: Callable[[Work], None], work: Work) -> None:
        try:
            function(work)
        except Exception as error:
            self._settle(work, None if isinstance(error, Interrupted | LeaseLost) else error)
        except BaseException:  # a pool process that is told to end
            self.interrupt()
            raise

    def _settle(self, work: Work, error: Exception | None) -> None:
        """Record how a step was cut short, waiting for the database if that is what failed."""
        if error and not isinstance(error, EagleError):
            log.error("%s raised", work.leases[0].step, exc_info=error)
        while True:
            try:
                if error:
                    failure.handle(self.ledger, work.leases, error, self.probes)
                else:
                    self.ledger.release(work.leases)
                its_type = self.ledger.types.get(work.leases[0].kind)
                if its_type and its_type.on_cut_short:
                    its_type.on_cut_short(work.leases)
                return
            except Unavailable as outage:
                log.warning("%s", outage)
                if id(work) not in self._running:
                    return  # we are stopping; the leases will run out
                if isinstance(error, Unavailable) and error.part == outage.part:
                    error = Unavailable(error.part, error.reason, certain=True)
                time.sleep(min(self.ledger.settings.lease / 4, 1))

    def _fail_one(self, lease: Lease, error: Exception) -> None:
        failure.handle(self.ledger, [lease], error, self.probes)

    def _heartbeat(self, work: Work, ended: threading.Event) -> None:
        # A step that hangs loses its heartbeat, and so its job.
        deadline = time.monotonic() + self.ledger.settings.time_limit
        while not ended.wait(self.ledger.settings.lease / 4) and time.monotonic() < deadline:
            if work.checked.is_set() and self.ledger.steps[work.leases[0].step].runs_aside:
                work.checked.clear()
                deadline = time.monotonic() + self.ledger.settings.time_limit
            with suppress(Unavailable):
                if not self.ledger.renew(work.leases):
                    work.halt.set()
                    return
