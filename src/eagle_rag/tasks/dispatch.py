"""Tell Celery's workers of due jobs.

A message names the job that was next in line when it was sent, and its worker takes whichever is
next when it arrives. Messages are therefore interchangeable: Redis needs only a few for each
queue, however long the backlog, and a lost one is made up for by counting.
"""

import threading
import time
from collections.abc import Sequence

from eagle_rag.errors import Unavailable
from eagle_rag.tasks import failure
from eagle_rag.tasks.broker import Broker
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import QUEUES
from eagle_rag.telemetry import log

# Each worker that takes a message tops the queue up, so this does not limit their number.
WINDOW = 8
_LAST_SEND = 2  # seconds that a closing caller waits for its last messages to go


class CeleryRunner:
    """Sends from a thread of its own, so that no upload waits for Redis."""

    def __init__(self, ledger: Ledger, broker: Broker) -> None:
        self._ledger, self.broker = ledger, broker
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()
        self._to_top_up: set[str] = set()
        self._watching = False
        self._failing_since: float | None = None
        ledger.plan().wake = self.wake

    def start(self) -> None:
        """From now on, also look at every sweep for jobs that fell due or lost their message."""
        self._watching = True
        self.wake(QUEUES)

    def stop(self) -> None:
        with self._lock:
            thread, self._thread, self._watching = self._thread, None, False
            self._stop.set()
            self._wake.set()
        if thread:
            thread.join(_LAST_SEND)
        self.broker.close()

    def wake(self, queues: Sequence[str]) -> None:
        """Have these queues topped up soon."""
        with self._lock:
            self._to_top_up.update(queues)
            if not (self._thread and self._thread.is_alive()):
                self._wake, self._stop = threading.Event(), threading.Event()
                events = (self._wake, self._stop)
                self._thread = threading.Thread(target=self._send, args=events, daemon=True)
                self._thread.start()
            self._wake.set()

    def top_up(self, queues: Sequence[str] = QUEUES) -> None:
        """Give each queue a message for each due job, up to the window."""
        for queue in queues:
            waiting = self.broker.depth(queue)
            if waiting < WINDOW:
                self.broker.publish(self._ledger.next_due(queue, WINDOW)[waiting:])

    def _send(self, wake: threading.Event, stop: threading.Event) -> None:
        interval = self._ledger.settings.sweep_interval
        sweep_at = time.monotonic() + interval
        while self._to_top_up or not stop.is_set():
            wake.wait(0 if stop.is_set() else max(0, sweep_at - time.monotonic()))
            with self._lock:
                wake.clear()
                queues, self._to_top_up = self._to_top_up, set()
            if time.monotonic() >= sweep_at:
                sweep_at = time.monotonic() + interval
                queues |= set(QUEUES if self._watching else ())
            try:
                self._try(sorted(queues))
            except Exception as error:
                log.warning("dispatch: %s", error, exc_info=not isinstance(error, Unavailable))

    def _try(self, queues: Sequence[str]) -> None:
        try:
            self.top_up(queues)
        except Unavailable as error:
            if error.part == "broker":
                self._failing_since = self._failing_since or time.monotonic()
                if time.monotonic() - self._failing_since > self._ledger.settings.lease:
                    failure.park_if_idle(self._ledger, error)
            raise
        if queues:
            self._failing_since = None
