"""Keep an agent's session alive: a time limit, a breaker, and errors as results."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TypeVar

from eagle_rag.catalog.memo import Memo
from eagle_rag.config.serving import Mcp
from eagle_rag.errors import EagleError
from eagle_rag.records import Results
from eagle_rag.remote_calls import ErrorReply, explain

T = TypeVar("T")
_CACHED_CHARACTERS = 20_000_000


class TimedOut(EagleError):
    code = "timeout"


class CircuitOpen(EagleError):
    code = "circuit_open"


@dataclass(slots=True)
class Breaker:
    """After too many failures in a row, calls are refused; one is let through after each rest."""

    settings: Mcp
    failures: int = 0
    rests_until: float = 0
    cause: str = ""

    def admit(self) -> None:
        if self.failures >= self.settings.circuit_fail_threshold:
            if (left := self.rests_until - time.monotonic()) > 0:
                raise CircuitOpen(
                    f"This tool failed {self.failures} times in a row, so try again in "
                    f"{math.ceil(left)} s. The last error: {self.cause}"
                )
            self._rest()

    def fail(self, cause: str) -> None:
        self.failures, self.cause = self.failures + 1, cause
        self._rest()

    def _rest(self) -> None:
        self.rests_until = time.monotonic() + self.settings.circuit_reset


async def resilient_call(
    call: Callable[[], Awaitable[T]], breaker: Breaker, redact: Callable[[str], str]
) -> T | ErrorReply:
    """The call's result, or `{"error": …}`. The caller's own mistakes do not trip the breaker."""
    seconds = breaker.settings.tool_timeout
    try:
        breaker.admit()
        try:
            result = await asyncio.wait_for(call(), seconds)
        except TimeoutError:
            raise TimedOut(f"The call took over {seconds:g} s (mcp.tool_timeout).") from None
    except Exception as error:
        status, reply = explain(error, redact)
        if status >= 500 and not isinstance(error, CircuitOpen):
            breaker.fail(reply.error.message)
        return reply
    breaker.failures = 0
    return result


class Cache:
    """Search results. The key holds the index's version, so a change of documents misses."""

    def __init__(self, seconds: float) -> None:
        self._memo = Memo(_CACHED_CHARACTERS, seconds, _characters)

    def through(self, key: Hashable, search: Callable[[], Results]) -> Results:
        return self._memo.through(key, search, _is_whole)


def _is_whole(found: Results) -> bool:
    return bool(found.hits) and not found.degraded and not found.pending


def _characters(results: Results) -> int:
    return 5000 + sum(len(hit.text) + 500 for hit in results.hits)  # the rest is key and overhead
