"""Share a crowd's searches among processes, as the threads of one can use only one core.

Each runs the same search on the same data. None starts until searches keep overlapping, and
whatever one fails to answer is searched here.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from eagle_rag import telemetry
from eagle_rag.access.rights import Access
from eagle_rag.config import Settings
from eagle_rag.config.models import TextEmbedding
from eagle_rag.errors import EagleError
from eagle_rag.records import Results, Scope
from eagle_rag.retrieval.search import Query
from eagle_rag.telemetry import log

Reply = Results | EagleError | None  # None for a fault of the process's own
HEARTBEAT = 1  # seconds
_CROWD = 20  # searches in a row that began while another ran
_BYTES_EACH = 300 << 20
_BETWEEN_STARTS = 30  # seconds, for a process that cannot stay up
_SILENCE = 5  # heartbeats that a process may miss before it is taken for frozen


class Searchers:
    def __init__(self, settings: Settings, own: Callable[[Access, Query, Scope], Results]) -> None:
        self._settings, self._own, self._wanted = settings, own, _how_many(settings)
        self._children: list[_Child] = []
        self._lock = threading.Lock()
        self._running = self._overlaps = 0
        self._next_start = 0.0

    def __call__(self, access: Access, query: Query, scope: Scope) -> Results:
        child = self._enter()
        try:
            reply = child and child.ask((telemetry.trace_context(), access, query, scope))
            if isinstance(reply, EagleError):
                raise reply
            return reply or self._own(access, query, scope)
        finally:
            with self._lock:
                self._running -= 1
                if child:
                    child.load -= 1

    def close(self) -> None:
        with self._lock:
            self._wanted = 0
        for child in self._children:
            child.close()

    def _enter(self) -> "_Child | None":
        """The process with the least to do. None for a search that has the machine to itself."""
        with self._lock:
            self._overlaps = self._overlaps + 1 if self._running else 0
            self._running += 1
            if self._overlaps >= _CROWD and time.monotonic() >= self._next_start:
                self._next_start = time.monotonic() + _BETWEEN_STARTS
                self._children = [child for child in self._children if not child.has_ended]
                with suppress(OSError):
                    while len(self._children) < self._wanted:
                        self._children.append(_Child(self._settings))
            ready = (child for child in self._children if child.is_ready and self._overlaps)
            if chosen := min(ready, key=lambda child: child.load, default=None):
                chosen.load += 1
            return chosen


def _how_many(settings: Settings) -> int:
    if settings.server.search_processes is not None:
        return settings.server.search_processes
    # Each would load these models again, and their work runs on all cores as it is. A plugin may
    # have such models too, or state that it expects in one process.
    text, *others = settings.embedding.text, settings.embedding.visual, settings.rerank
    is_heavy = text.provider in text.local and text.model != TextEmbedding().model
    if is_heavy or settings.plugins.enabled or any(it.provider in it.local for it in others):
        return 0
    wanted = min(settings.cores, _memory() // 4 // _BYTES_EACH)
    return wanted if wanted > 1 else 0


def _memory() -> int:
    """A container sees the whole machine's, and is killed at its own limit."""
    sizes = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroups 2 and 1
        with suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(sizes)


class _Child:
    def __init__(self, settings: Settings) -> None:
        self.load, self.is_ready, self.has_ended = 0, False, False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "eagle_rag.wiring.searcher"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._waiting: dict[int, Future[Reply]] = {}
        self._numbers, self._sending = count(1), threading.Lock()
        self._missed, self._is_closed = 0, False
        threading.Thread(target=self._listen, args=(settings,), daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: object) -> Reply:
        number = next(self._numbers)
        reply = self._waiting[number] = Future()
        try:
            self._send((number, request))
            return None if self.has_ended else reply.result()
        except (OSError, ValueError):  # its end has closed the pipe
            return None
        finally:
            del self._waiting[number]

    def close(self) -> None:
        self._is_closed = True
        self._process.kill()
        self._process.wait()

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with self._sending:
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def _watch(self) -> None:
        while self._missed <= _SILENCE and not self.has_ended:
            time.sleep(HEARTBEAT)
            self._missed += self.is_ready
        self._process.kill()

    def _listen(self, settings: Settings) -> None:
        assert self._process.stdout
        log.info("search process %d starts", self._process.pid)
        with suppress(Exception), self._process:  # which closes its pipes
            try:
                self._send(settings)
                while True:
                    number, reply = pickle.load(self._process.stdout)
                    self.is_ready, self._missed = True, 0
                    if waiting := self._waiting.get(number):
                        waiting.set_result(reply)
            finally:
                self.is_ready, self.has_ended = False, True
                for waiting in list(self._waiting.values()):
                    if not waiting.done():
                        waiting.set_result(None)
        if self._process.wait() and not self._is_closed:
            how = "froze" if self._missed > _SILENCE else f"died ({self._process.returncode})"
            log.warning("search process %d %s; others do its work", self._process.pid, how)
