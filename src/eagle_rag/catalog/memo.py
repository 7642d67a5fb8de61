"""Remember a costly result for a while, as an agent asks for the same again and again."""

import threading
from collections.abc import Callable, Hashable, Sized
from contextlib import suppress
from typing import Any, TypeVar

from cachetools import TTLCache

T = TypeVar("T")
_ROOM, _OVERHEAD = 200_000_000, 100_000  # bytes or characters; a key may be long
_SECONDS = 300


def _length(made: Sized) -> int:
    return _OVERHEAD + len(made)


class Memo:
    def __init__(
        self, room: int = _ROOM, seconds: float = _SECONDS, size: Callable[[Any], int] = _length
    ) -> None:
        self._kept: TTLCache[Hashable, Any] = TTLCache(room, seconds, getsizeof=size)
        self._lock = threading.Lock()

    def through(
        self, key: Hashable, make: Callable[[], T], is_kept: Callable[[T], bool] = lambda _: True
    ) -> T:
        with self._lock:
            made: T | None = self._kept.get(key)
        if made is not None:
            return made
        if is_kept(made := make()):
            with self._lock, suppress(ValueError):  # it is larger than all the room
                self._kept[key] = made
        return made

    def trim(self) -> None:
        with self._lock:
            self._kept.expire()
