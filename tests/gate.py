"""A TCP relay on loopback, to cut one test's way to a server that others share."""

import math
import socket
import threading
import time
from contextlib import suppress


class Gate:
    def __init__(self, host, port):
        self._server = (host, port)
        self._passing, self._sockets, self._lock = threading.Event(), set(), threading.Lock()
        self._listener, self.port = None, 0
        self._line, self._rate, self.passed = threading.Lock(), None, 0
        self.relayed, self._last = 0, math.inf
        self._listen()
        self._passing.set()

    def refuse_after(self, count):
        """Relay so many more bytes, and then break every connection as soon as it is used."""
        self._last = self.relayed + count

    def open(self):
        """Relay again, also what was held back."""
        self._last = math.inf
        self._listen()
        self._passing.set()

    def hang(self):
        """Accept connections and bytes, and pass nothing on."""
        self._passing.clear()
        self._listen()

    def slow(self, bytes_a_second):
        """Make all connections share a line of this speed."""
        self._rate = bytes_a_second

    def drop(self):
        """Break every connection, but relay new ones."""
        with self._lock:
            for end in self._sockets:
                _break(end)
        self._passing.set()

    def refuse(self):
        """Break every connection, and refuse new ones."""
        with self._lock:
            listener, self._listener = self._listener, None
            for end in filter(None, [listener, *self._sockets]):
                _break(end)
        if listener:
            self._acceptor.join()
            # A bound port that does not listen refuses too, and nobody else can take it.
            self._kept = _bound(self.port)
        self._passing.set()

    def close(self):
        self.refuse()
        self._kept.close()

    def _listen(self):
        if self._listener is None:
            self._listener = self._kept if self.port else _bound(0)
            self._listener.listen(128)
            self.port = self._listener.getsockname()[1]
            self._acceptor = _spawn(self._accept, self._listener)

    def _accept(self, listener):
        listener.settimeout(0.1)  # on macOS, a shutdown does not end `accept`
        with listener:
            while self._listener is listener:
                with suppress(OSError):
                    _spawn(self._connect, listener.accept()[0])

    def _connect(self, client):
        with client, suppress(OSError), socket.create_connection(self._server) as server:
            with self._lock:
                if self._listener is None:
                    return
                self._sockets |= {client, server}
            back = _spawn(self._relay, server, client)
            self._relay(client, server)
            back.join()
            with self._lock:
                self._sockets -= {client, server}

    def _relay(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and self._passing.wait():
                if self._rate:
                    with self._line:
                        time.sleep(len(data) / self._rate)
                        self.passed += len(data)
                    time.sleep(0.001)  # a lock is not fair: let another connection take it
                with self._lock:
                    room = max(0, min(len(data), self._last - self.relayed))
                    self.relayed += room
                sink.sendall(data[:room])
                if room < len(data):
                    break
        _break(source)
        _break(sink)


def _bound(port):
    made = socket.socket()
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    made.bind(("127.0.0.1", port))
    return made


def _break(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _spawn(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
