"""A proxy on loopback that applies the guard, for clients that resolve names for themselves.

A connection stays with the first host that was checked for it, whatever is sent on it later.
"""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from eagle_rag.config import Settings
from eagle_rag.errors import Fatal
from eagle_rag.sources.web import guard

_LONGEST_HEAD = 1 << 16


class Tunnel(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, settings: Settings) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self._allowed, self._timeout = settings.urls.allow_private, settings.sources.timeout
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._fault: Exception | None = None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def raise_fault(self) -> None:
        """Call when the client has failed: it cannot tell that the guard was the cause."""
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError, ValueError):
            request.settimeout(self._timeout)
            head = b""
            while b"\r\n\r\n" not in head and len(head) < _LONGEST_HEAD:
                if not (piece := request.recv(_LONGEST_HEAD)):
                    return
                head += piece
            method, target, _ = head.decode("latin-1").split(" ", 2)
            parts = urlsplit(f"//{target}" if method == "CONNECT" else target)
            try:
                server = guard.connect(
                    parts.hostname or "", parts.port or 80, self._allowed, self._timeout
                )
            except (Fatal, ConnectionError) as error:
                self._fault = error
                request.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            with server:
                if method == "CONNECT":
                    request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(_for_the_server(head))
                back = threading.Thread(target=_relay, args=(server, request), daemon=True)
                back.start()
                _relay(request, server)
                back.join()


def _for_the_server(head: bytes) -> bytes:
    """Many servers refuse a request that names its host first, so no second one may follow."""
    head = re.sub(rb"^(\w+ )http://[^/ ]*", rb"\1", head, count=1)
    lines, _, body = head.partition(b"\r\n\r\n")
    lines = re.sub(rb"(?i)\r\n(proxy-)?connection:[^\r]*", b"", lines)
    return lines + b"\r\nConnection: close\r\n\r\n" + body


def _relay(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        source.settimeout(None)
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while piece := source.recv(1 << 16):
            sink.sendall(piece)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
