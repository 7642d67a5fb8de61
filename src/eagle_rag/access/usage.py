"""Count each caller's requests and tokens, and hold them to their limits on every server.

A server takes a share of a caller's minute from the database and spends it from memory, so most
requests write nothing, and all servers together never pass the limit.
"""

import datetime
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from eagle_rag.access.rights import OWNER, Access, Caller
from eagle_rag.config.people import Limits
from eagle_rag.db import Database
from eagle_rag.db.schema import allowances, api_keys, usage
from eagle_rag.db.sql import now, upsert
from eagle_rag.errors import BadRequest, TooMany, Unavailable
from eagle_rag.records import Spent

_SHARES, _DAY, _KEPT_DAYS = 100, 86_400, 400
_COUNTS = ("requests", "calls", "prompt_tokens", "completion_tokens")


@dataclass(frozen=True, slots=True)
class Usage:
    caller: str
    name: str
    requests: int  # over HTTP
    calls: int  # of the language model
    prompt_tokens: int
    completion_tokens: int
    last_at: float


@dataclass(slots=True)
class _Minute:
    number: int
    left: int = 0
    is_used_up: bool = False


class Meter:
    def __init__(self, db: Database, limits: Limits) -> None:
        self._db, self._limits, self._lock = db, limits, threading.Lock()
        self._minutes: dict[str, _Minute] = {}
        self._unsaved: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def admit(self, caller: Caller) -> bool:
        """Count a request, with no waiting. If False, call `refill` and ask again."""
        with self._lock:
            minute = self._minute(caller)
            if minute.left <= 0:
                if minute.is_used_up:
                    limit = f"{self._limits.requests_a_minute:,} requests a minute"
                    raise TooMany(f"{limit} (limits.requests_a_minute)", 60 - time.time() % 60)
                return False
            minute.left -= 1
            self._unsaved[caller.id, caller.name]["requests"] += 1
            return True

    def lend(self, caller: Caller) -> None:
        """While the database is slow or down, each server keeps the limit by itself."""
        with self._lock:
            minute = self._minute(caller)
            minute.left -= 1
            minute.is_used_up |= -minute.left >= self._limits.requests_a_minute
            self._unsaved[caller.id, caller.name]["requests"] += 1

    def refill(self, caller: Caller) -> None:
        """Take the next share, and what was lent."""
        limit = self._limits.requests_a_minute
        with self._lock:
            minute = self._minute(caller)
            wanted = max(1, limit // _SHARES) - min(minute.left, 0)
        with self._db.write() as conn:
            row = {"caller": caller.id, "minute": minute.number, "taken": wanted}
            more = {"taken": allowances.c.taken + wanted}
            take = upsert(conn, allowances).values(row)
            take = take.on_conflict_do_update(index_elements=["caller", "minute"], set_=more)
            taken = conn.execute(take.returning(allowances.c.taken)).scalar_one()
            if (key_id := caller.id.removeprefix("key:")) != caller.id:
                conn.execute(api_keys.update().filter_by(id=key_id).values(last_used_at=now()))
        with self._lock:
            minute.left += max(0, wanted - max(0, taken - limit))
            minute.is_used_up = taken >= limit

    def require_tokens(self, caller: Caller) -> None:
        if caller.id == OWNER.id:
            return
        total = usage.c.prompt_tokens + usage.c.completion_tokens
        spent = self._db.scalar(sa.select(total).filter_by(caller=caller.id, day=_today())) or 0
        with self._lock:
            own = self._unsaved.get((caller.id, caller.name), Counter())
        if spent + own["prompt_tokens"] + own["completion_tokens"] >= (
            limit := self._limits.tokens_a_day
        ):
            what = f"{limit:,} language-model tokens a day (limits.tokens_a_day)"
            raise TooMany(what, _DAY - time.time() % _DAY)

    def charge(self, caller: Caller, spent: Spent) -> None:
        with self._lock:
            self._unsaved[caller.id, caller.name].update(asdict(spent))

    def save(self) -> None:
        """Store what was counted, and forget the minutes that are over."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, defaultdict(Counter)
            number = int(time.time() // 60)
            self._minutes = {who: it for who, it in self._minutes.items() if it.number >= number}
        if not unsaved:
            return
        try:
            with self._db.write() as conn:
                for (who, name), counts in sorted(unsaved.items()):
                    _add(conn, who, name, **counts)
        except Unavailable:
            with self._lock:
                for each, counts in unsaved.items():
                    self._unsaved[each].update(counts)

    def usage(self, access: Access, days: int = 30) -> Sequence[Usage]:
        """An operator gets everyone's, the most tokens first; anyone else gets their own."""
        if not 1 <= days <= _KEPT_DAYS:
            raise BadRequest(f"days must be from 1 to {_KEPT_DAYS}.")
        self.save()
        sums = [sa.cast(sa.func.sum(usage.c[name]), sa.BigInteger) for name in _COUNTS]
        query = sa.select(usage.c.caller, sa.func.max(usage.c.name), *sums, sa.func.max(usage.c.at))
        query = query.where(usage.c.day > _today(days)).group_by(usage.c.caller)
        if not access.is_operator:
            query = query.where(usage.c.caller == access.caller.id)
        found = (Usage(*row) for row in self._db.execute(query))
        return sorted(found, key=lambda u: (-u.prompt_tokens - u.completion_tokens, -u.requests))

    def _minute(self, caller: Caller) -> _Minute:
        number, known = int(time.time() // 60), self._minutes.get(caller.id)
        if known is None or known.number != number:
            known = self._minutes[caller.id] = _Minute(number)
        return known


def prune(db: Database) -> None:
    over, old = allowances.c.minute < time.time() // 60 - 10, usage.c.day < _today(_KEPT_DAYS)
    for table, which in ((allowances, over), (usage, old)):
        if db.scalar(sa.select(table.c.caller).where(which).limit(1)):
            with db.write() as conn:
                conn.execute(table.delete().where(which))


def _add(conn: sa.Connection, who: str, name: str, **counts: int) -> None:
    latest = {"name": name, "at": now()}
    row = {"caller": who, "day": _today()} | dict.fromkeys(_COUNTS, 0) | counts | latest
    sums = {column: usage.c[column] + count for column, count in counts.items()}
    insert = upsert(conn, usage).values(row)
    conn.execute(insert.on_conflict_do_update(index_elements=["caller", "day"], set_=sums | latest))


def _today(days_ago: int = 0) -> str:
    return f"{datetime.datetime.fromtimestamp(time.time() - days_ago * _DAY, datetime.UTC):%F}"
