"""Run functions in child processes under a time and a memory limit, so that one fails alone.

Children come from `subprocess`: Celery's pool processes may not use `multiprocessing`, and a
fork would copy the parent's threads and models.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from eagle_rag import scratch
from eagle_rag.errors import Crash, Fatal
from eagle_rag.tasks.state import Interrupted

T = TypeVar("T")
_WATCH = 0.05
_IDLE = 60  # seconds after which an unused child gives its memory back
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")


class _Died(Exception):
    """A child has ended, or must be ended."""


class _Child:
    def __init__(self, home: Path) -> None:
        # A killed child cannot remove the attachments that it unpacked, so the folder is ours.
        self._cleanup = ExitStack()
        folder = self._cleanup.enter_context(scratch.folder(home))
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(folder)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "eagle_rag.tasks.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | paths,
        )
        self.replies: queue.SimpleQueue[tuple[Any] | None] = queue.SimpleQueue()
        self.used_at = time.monotonic()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe, suppress(Exception):
            while True:
                self.replies.put((pickle.load(pipe),))
        self.replies.put(None)

    def send(self, request: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # its death arrives as a reply
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()

    def megabytes(self) -> float:
        import psutil

        try:
            process = psutil.Process(self.process.pid)
            # On Windows, a virtual environment's python.exe only launches the real one.
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            return float(sum(member.memory_info().rss for member in family)) / 2**20
        except psutil.Error:
            return 0

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        self._cleanup.close()
        with suppress(OSError):
            self.process.stdin.close()


class Sandbox:
    def __init__(self, home: Path, children: int, timeout: float, memory_mb: int) -> None:
        self._home, self._timeout, self._memory_mb = home, timeout, memory_mb
        self._slots = threading.Semaphore(children)
        self._idle: list[_Child] = []
        self._lock = threading.Lock()

    def call(self, halt: threading.Event, function: Callable[..., T], *arguments: Any) -> T:
        """Return or raise what the function does. Raise Crash if its process fails."""
        (outcome,) = self.each(halt, function, [arguments])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def each(
        self, halt: threading.Event, function: Callable[..., T], calls: Sequence[Sequence[Any]]
    ) -> list[T | Fatal | Crash]:
        """Make the calls in turn, each under the limits. An outage or a stop ends them all."""
        outcomes: list[Any] = []
        with self._slots:
            while len(outcomes) < len(calls):
                child = self._take()
                try:
                    child.send((function, calls[len(outcomes) :], self._timeout))
                    while len(outcomes) < len(calls):
                        outcomes.append(last := self._await(child, halt))
                        if isinstance(last, Exception) and not isinstance(last, Fatal | Crash):
                            raise last
                except _Died as death:
                    outcomes.append(Crash(str(death)))
                    child.kill()
                finally:
                    self._put_back(child, len(outcomes) == len(calls))
        return outcomes

    def _put_back(self, child: _Child, is_done: bool) -> None:
        child.used_at = time.monotonic()
        if is_done and child.process.returncode is None:
            with self._lock:
                self._idle.append(child)
        else:
            child.kill()

    def trim(self, idle: float = _IDLE) -> None:
        """End the children that have had no work for `idle` seconds."""
        with self._lock:
            for child in [c for c in self._idle if time.monotonic() - c.used_at >= idle]:
                self._idle.remove(child)
                child.kill()

    def _take(self) -> _Child:
        with self._lock:
            while self._idle:
                child = self._idle.pop()
                if child.process.poll() is None:
                    return child
                child.kill()
        return _Child(self._home)

    def _await(self, child: _Child, halt: threading.Event) -> Any:
        deadline = time.monotonic() + self._timeout
        while not halt.is_set():
            with suppress(queue.Empty):
                if reply := child.replies.get(timeout=_WATCH):
                    return reply[0]
                child.kill()
                raise _Died(f"The parser crashed (exit status {child.process.returncode}).")
            if time.monotonic() > deadline:
                raise _Died(f"The parser ran for over {self._timeout:g} s (parsing.timeout).")
            if child.megabytes() > self._memory_mb:
                raise _Died(f"The parser needed over {self._memory_mb} MB (parsing.memory_mb).")
        raise Interrupted
