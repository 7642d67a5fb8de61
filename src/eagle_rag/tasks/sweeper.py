"""Recovery that needs no message: every runner does it, so it depends on no one process."""

import threading
from collections.abc import Callable
from functools import partial

from eagle_rag.errors import Unavailable
from eagle_rag.tasks.failure import Probes, expire, unpark
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.telemetry import log


class Sweeper:
    def __init__(self, ledger: Ledger, probes: Probes) -> None:
        self._interval = ledger.settings.sweep_interval
        self.chores: list[Callable[[], object]] = [
            partial(expire, ledger),
            partial(unpark, ledger, probes),
        ]

    def start(self, stop: threading.Event) -> list[threading.Thread]:
        """Repeat each chore in a thread of its own, so that one that hangs holds up no other."""
        threads = [
            threading.Thread(target=self._repeat, args=(chore, stop), daemon=True, name="sweep")
            for chore in self.chores
        ]
        for thread in threads:
            thread.start()
        return threads

    def _repeat(self, chore: Callable[[], object], stop: threading.Event) -> None:
        while not stop.wait(self._interval):
            try:
                chore()
            except Unavailable as error:
                log.warning("sweep: %s", error)
            except Exception:
                log.exception("sweep failed")
