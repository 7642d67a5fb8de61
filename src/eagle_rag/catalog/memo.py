"""Remember what was made from a content's text, as an agent asks for it again and again."""

import threading
from collections.abc import Callable, Hashable, Sized
from contextlib import suppress
from typing import Any, TypeVar

from cachetools import TTLCache

T = TypeVar("T", bound=Sized)
_ROOM, _OVERHEAD = 200_000_000, 100_000  # bytes or characters; a key may be long
_SECONDS = 300


class Memo:
    def __init__(self) -> None:
        self._kept: TTLCache[Hashable, Any] = TTLCache(
            _ROOM, _SECONDS, getsizeof=lambda made: _OVERHEAD + len(made)
        )
        self._lock = threading.Lock()

    def through(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            made: T | None = self._kept.get(key)
        if made is None:
            made = make()
            with self._lock, suppress(ValueError):  # it is larger than all the room
                self._kept[key] = made
        return made

    def trim(self) -> None:
        with self._lock:
            self._kept.expire()
