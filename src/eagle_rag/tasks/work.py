"""Run one claimed step under a heartbeat. Both runners do it this way."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from eagle_rag import telemetry
from eagle_rag.errors import Crash, EagleError, Fatal, Unavailable
from eagle_rag.tasks import failure
from eagle_rag.tasks.ledger import Ledger, Step
from eagle_rag.tasks.state import Interrupted, Lease, LeaseLost
from eagle_rag.telemetry import log

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Work:
    """What a step function gets: jobs of one step and one knowledge base.

    It must end by advancing or finishing each of them, in a fenced transaction.
    """

    leases: Sequence[Lease]
    fail: Callable[[Lease, Exception], None]
    halt: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        """Call between pieces of long work, so that a stop or a cancel takes effect soon."""
        if self.halt.is_set():
            raise Interrupted

    def each(self, action: Callable[[Lease], T]) -> list[tuple[Lease, T]]:
        """Apply `action` to each job. A bad file or a crash costs only its own job."""
        results = []
        for lease in self.leases:
            self.check()
            try:
                results.append((lease, action(lease)))
            except (Fatal, Crash) as error:
                self.fail(lease, error)
        return results


class Executor:
    def __init__(self, ledger: Ledger, probes: failure.Probes) -> None:
        self.ledger, self.probes = ledger, probes
        # Called with work that was cut short: it may have written outside the database.
        self.on_cut_short: list[Callable[[Sequence[Lease]], None]] = []
        self._functions: dict[str, Callable[[Work], None]] = {}
        self._running: dict[int, Work] = {}

    def register(self, step: Step, function: Callable[[Work], None]) -> None:
        self.ledger.steps[step.name] = step
        self._functions[step.name] = function

    def run(self, leases: Sequence[Lease]) -> None:
        work, ended = Work(leases, self._fail_one), threading.Event()
        self._running[id(work)] = work
        threading.Thread(target=self._beat, args=(work, ended), daemon=True).start()
        try:
            with telemetry.shared_span(leases[0].step, [lease.trace for lease in leases]):
                self._attempt(work)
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

    def _attempt(self, work: Work) -> None:
        try:
            self._functions[work.leases[0].step](work)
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
                for listener in self.on_cut_short:
                    listener(work.leases)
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

    def _beat(self, work: Work, ended: threading.Event) -> None:
        # A step that hangs loses its heartbeat, and so its job.
        deadline = time.monotonic() + self.ledger.settings.time_limit
        while not ended.wait(self.ledger.settings.lease / 4) and time.monotonic() < deadline:
            with suppress(Unavailable):
                if not self.ledger.renew(work.leases):
                    work.halt.set()
                    return
