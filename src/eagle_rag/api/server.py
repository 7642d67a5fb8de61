"""Run the application until a signal stops it."""

import gc
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from anyio.to_thread import current_default_thread_limiter

from eagle_rag.api.access import Site
from eagle_rag.api.app import create_app
from eagle_rag.config.people import is_loopback
from eagle_rag.errors import BadSetting, Unavailable
from eagle_rag.monitoring import logs
from eagle_rag.remote_calls import THREADS
from eagle_rag.service import EagleRAG
from eagle_rag.telemetry import log

_GRACE = 10  # seconds for requests in flight


class Server(uvicorn.Server):
    """Binds at once, so that a port in use is a clear error and port 0 has its number."""

    def __init__(self, rag: EagleRAG) -> None:
        app, settings = create_app(rag), rag.settings.server
        self.site: Site = app.state.site
        with suppress(Unavailable):  # it may start first, and lets nobody in meanwhile
            keys = self.site.gate.read_keys().values()
            is_shut = not self.site.visitors and all(key.revoked_at for key in keys)
            if is_shut and not is_loopback(settings.host):
                raise BadSetting(
                    f"Other machines could reach {settings.host}, so callers need keys. Make one "
                    "with `eagle-rag keys create NAME --role admin`, or set server.admin_key."
                )
        self.socket = _bind(settings.host, settings.port)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.address = f"http://{host}:{self.socket.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=75,  # longer than a proxy's, or it would reuse a closed connection
            timeout_graceful_shutdown=_GRACE,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        current_default_thread_limiter().total_tokens = THREADS  # for the routes that block
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.site.closing.set()
        await super().shutdown(sockets)


def serve(rag: EagleRAG, announce: Callable[[str], None]) -> None:
    """Serve, and work the queue where no Celery does."""
    server = Server(rag)
    logs.feed.listen()
    rag.keep_schedules()
    rag.prepare_answers()
    rag.share_searches()
    threading.Thread(target=rag.health, daemon=True).start()  # probes load the models
    gc.freeze()  # or each full collection would stall a request to walk the libraries
    # A search gives up the interpreter dozens of times, and would wait 5 ms for a job each time.
    sys.setswitchinterval(0.0005)
    announce(server.address)
    log.info("serving at %s", server.address)
    with suppress(KeyboardInterrupt):
        server.run([server.socket])
    log.info("stopped")


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BadSetting(
            f"Cannot bind {host}:{port}: {why}. Try another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
