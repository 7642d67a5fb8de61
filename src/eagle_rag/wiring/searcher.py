"""The program of a process that searches for a server, until its stdin closes or it is idle."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

from eagle_rag import telemetry
from eagle_rag.errors import EagleError
from eagle_rag.monitoring import logs
from eagle_rag.wiring import Wiring
from eagle_rag.wiring.searchers import HEARTBEAT

_IDLE = 300  # seconds after which it gives its memory back
_THREADS, _CONNECTIONS = 128, 3


def main() -> NoReturn:
    for stop in (signal.SIGINT, signal.SIGTERM):  # the server first ends its requests
        signal.signal(stop, signal.SIG_IGN)
    replies, sending, used = os.fdopen(os.dup(1), "wb"), threading.Lock(), threading.Event()
    os.dup2(2, 1)  # what libraries print must not enter the replies

    def send(message: object) -> None:
        with sending:
            replies.write(pickle.dumps(message))
            replies.flush()

    def search(number: int, trace: telemetry.Trace | None, *asked: Any) -> None:
        try:
            with telemetry.span("search", trace):
                send((number, wired.retriever.search(*asked)))
        except Exception as error:
            send((number, error if isinstance(error, EagleError) else None))

    def beat_until_idle() -> None:
        idle = 0
        with suppress(OSError):
            while idle < _IDLE:
                used.clear()
                send((0, None))
                time.sleep(HEARTBEAT)
                idle = 0 if used.is_set() else idle + HEARTBEAT
        os._exit(0)

    wired, pool = Wiring(pickle.load(sys.stdin.buffer)), ThreadPoolExecutor(_THREADS)
    wired.db.connections = _CONNECTIONS
    with logs.recording(wired.settings, echo=True), suppress(EOFError, OSError):
        with suppress(EagleError):  # searches will say so
            wired.retriever.spaces.encoders().probe()
        gc.freeze()
        threading.Thread(target=beat_until_idle, daemon=True).start()
        while True:
            number, request = pickle.load(sys.stdin.buffer)
            used.set()
            pool.submit(search, number, *request)
    os._exit(0)


if __name__ == "__main__":
    main()
