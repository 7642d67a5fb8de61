"""Work the queue with threads of this process, when it is the one that holds the runner lock."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from eagle_rag import disk
from eagle_rag.errors import EagleError, Unavailable
from eagle_rag.tasks.failure import expire, follow_clock
from eagle_rag.tasks.sweeper import Sweeper
from eagle_rag.tasks.work import Executor
from eagle_rag.tasks.workers import Presence
from eagle_rag.telemetry import log

_POLL = 0.2  # how soon jobs from other processes, and a freed lock, are noticed
_GRACE = 3


class LocalRunner:
    def __init__(
        self,
        executor: Executor,
        sweeper: Sweeper,
        lock: Path,
        threads: int,
        on_stop: Callable[[], None],
        plugins: Mapping[str, str] = {},
    ) -> None:
        self._executor, self._sweeper, self._ledger = executor, sweeper, executor.ledger
        self._lock, self._threads, self._on_stop = lock, threads, on_stop
        self._presence = Presence(self._ledger.db, plugins)
        self._stop, self._wake = threading.Event(), threading.Event()
        self._supervisor: threading.Thread | None = None
        self._starting = threading.Lock()
        self._tried = threading.Event()
        self._ledger.plan().wake = lambda _: self._wake.set()

    def start(self) -> None:
        """Begin to work the queue, now or when its present holder has gone. Safe to repeat."""
        with self._starting:
            if self._supervisor is None:
                self._stop, self._tried = threading.Event(), threading.Event()
                self._supervisor = _spawn(self._supervise, self._stop)
        self._tried.wait()

    def stop(self) -> None:
        with self._starting:
            if self._supervisor:
                self._stop.set()
                self._wake.set()
                self._supervisor.join()
                self._supervisor = None

    def _supervise(self, stop: threading.Event) -> None:
        from filelock import FileLock

        lock = FileLock(self._lock, mode=0o600)
        try:
            while not stop.is_set():
                try:
                    disk.make_private_folder(self._lock.parent)
                    # The lock's Timeout is an OSError too. Callers meet the others for themselves.
                    with suppress(OSError, EagleError), lock.acquire(blocking=False):
                        self._lead(stop)
                except Exception as error:
                    log.warning("runner: %s", error, exc_info=not isinstance(error, OSError))
                    self._tried.set()
                    stop.wait(1)
                self._tried.set()
                stop.wait(_POLL)
        finally:
            self._tried.set()

    def _lead(self, stop: threading.Event) -> None:
        # Whoever held the leases no longer holds the lock. With PostgreSQL, that proves nothing.
        expire(self._ledger, everything=self._ledger.db.embedded)
        follow_clock(self._ledger)
        self._sweeper.unpark()
        self._presence.renew()
        self._tried.set()
        threads = [_spawn(self._work, stop) for _ in range(self._threads)]
        threads += self._sweeper.start(stop, [*self._sweeper.chores, self._presence.renew])
        stop.wait()
        deadline = time.monotonic() + _GRACE
        for thread in threads:
            while thread.is_alive() and time.monotonic() < deadline:
                self._executor.interrupt()
                thread.join(0.05)
        self._on_stop()
        self._presence.leave()

    def _work(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._wake.clear()
            try:
                if leases := self._ledger.claim():
                    self._executor.run(leases)
                elif not stop.is_set():
                    self._wake.wait(_POLL)
            except Exception as error:
                log.warning("runner: %s", error, exc_info=not isinstance(error, Unavailable))
                stop.wait(1)


def _spawn(target: Callable[[threading.Event], None], stop: threading.Event) -> threading.Thread:
    thread = threading.Thread(target=target, args=(stop,), daemon=True, name="runner")
    thread.start()
    return thread
