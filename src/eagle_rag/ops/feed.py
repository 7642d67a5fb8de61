"""The latest log lines: this process's from memory, and other processes' through Redis."""

import json
import os
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from redis import Redis

_KEPT, _PAUSE = 1000, 0.2


def _process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@dataclass(frozen=True, slots=True)
class Line:
    at: float
    level: str
    message: str
    request_id: str | None
    process: str = field(default_factory=_process)


class Feed:
    """Adding a line never waits: a slow reader or a Redis that is down loses the oldest lines."""

    def __init__(self) -> None:
        self._lines: deque[Line] = deque(maxlen=_KEPT)
        self._unsent: deque[Line] = deque(maxlen=_KEPT)
        self._count, self._lock = 0, threading.Lock()
        self._url: str | None = None
        self._stop, self._sender = threading.Event(), 0

    def add(self, line: Line) -> None:
        self._keep(line)
        if self._url:
            self._unsent.append(line)
            if self._sender != os.getpid():  # threads do not survive a worker's fork
                self._sender = os.getpid()
                threading.Thread(target=self._send, args=(self._stop,), daemon=True).start()

    def since(self, position: int) -> tuple[list[Line], int]:
        """The lines that came after `position`, and the position after them."""
        with self._lock:
            return [*self._lines][max(0, len(self._lines) - self._count + position) :], self._count

    @contextmanager
    def shared(self, url: str) -> Iterator[None]:
        """Publish this process's lines through Redis."""
        self._url, self._stop, self._sender = url, threading.Event(), 0
        try:
            yield
        finally:
            self._stop.set()
            self._url = None

    def listen(self) -> None:
        """Take in the other processes' lines, for as long as the feed is shared."""
        if self._url:
            threading.Thread(target=self._receive, args=(self._stop,), daemon=True).start()

    def _keep(self, line: Line) -> None:
        with self._lock:
            self._lines.append(line)
            self._count += 1

    def _send(self, stop: threading.Event) -> None:
        from redis import RedisError

        client, channel = self._connect()
        with client:
            while not stop.wait(_PAUSE):
                with suppress(RedisError):
                    while self._unsent:
                        client.publish(channel, json.dumps(asdict(self._unsent.popleft())))

    def _receive(self, stop: threading.Event) -> None:
        from redis import RedisError

        client, channel = self._connect()
        while not stop.is_set():
            with suppress(RedisError), client.pubsub(ignore_subscribe_messages=True) as others:
                others.subscribe(channel)
                while not stop.is_set():
                    if message := others.get_message(timeout=_PAUSE):
                        line = Line(**json.loads(message["data"]))
                        if line.process != _process():
                            self._keep(line)
            stop.wait(1)

    def _connect(self) -> tuple["Redis", str]:
        from redis import Redis

        waits = {"socket_timeout": 3, "socket_connect_timeout": 3, "health_check_interval": 15}
        client = Redis.from_url(self._url or "redis://", **waits)
        # Channels ignore the database's number, which is what tells two deployments apart.
        return client, f"eagle_rag:logs:{client.get_connection_kwargs().get('db', 0)}"
