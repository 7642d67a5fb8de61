"""Delete the records of people's use that have had their time."""

import math
import time

from eagle_rag.access import audit, people, usage
from eagle_rag.config import people as config
from eagle_rag.conversations import erasing
from eagle_rag.db import Database

_EVERY = 600  # seconds


class Retention:
    def __init__(self, db: Database, settings: config.Retention) -> None:
        self._db, self._settings, self._next_look = db, settings, -math.inf

    def __call__(self) -> None:
        if time.monotonic() < self._next_look:
            return
        people.prune(self._db)
        usage.prune(self._db)
        if days := self._settings.audit_days:
            audit.prune(self._db, days)
        if days := self._settings.conversation_days:
            erasing.older_than(self._db, days)
        self._next_look = time.monotonic() + _EVERY
