"""Build something costly on first use."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """Builds once in each process, since neither threads nor loaded models survive a fork."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._locks: dict[int, threading.Lock] = {}
        self._built: dict[int, T] = {}

    def __call__(self) -> T:
        pid = os.getpid()
        if pid not in self._built:
            with self._locks.setdefault(pid, threading.Lock()):
                if pid not in self._built:
                    self._built[pid] = self._build()
        return self._built[pid]
