"""Hold each caller to their requests a minute, without making them wait for the count."""

import asyncio

from eagle_rag.access.rights import OWNER, Caller
from eagle_rag.access.usage import Meter
from eagle_rag.errors import Unavailable
from eagle_rag.remote_calls import threaded

_PATIENCE, _SAVE_AFTER = 0.5, 5  # seconds


class Pace:
    def __init__(self, meter: Meter) -> None:
        self._meter, self._is_due = meter, False
        self._refills: dict[str, asyncio.Future[None]] = {}
        self._overdue: set[str] = set()

    async def admit(self, caller: Caller) -> None:
        if caller.id == OWNER.id:
            return
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(_SAVE_AFTER, self._save)
        try:
            while not self._meter.admit(caller):
                refill = self._refill(caller)
                async with asyncio.timeout(0 if caller.id in self._overdue else _PATIENCE):
                    await asyncio.shield(refill)
        except (TimeoutError, Unavailable):
            if caller.id in self._refills:
                self._overdue.add(caller.id)
            self._meter.lend(caller)

    def _refill(self, caller: Caller) -> asyncio.Future[None]:
        def end(refill: asyncio.Future[None]) -> None:
            refill.exception()  # its waiters may be gone
            del self._refills[caller.id]
            self._overdue.discard(caller.id)

        if caller.id not in self._refills:
            self._refills[caller.id] = threaded(self._meter.refill, caller)
            self._refills[caller.id].add_done_callback(end)
        return self._refills[caller.id]

    def _save(self) -> None:
        self._is_due = False
        threaded(self._meter.save)
