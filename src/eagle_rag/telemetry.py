"""Logs, events and traces. None of them may hold document text or a secret."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("eagle_rag")
log.addHandler(logging.NullHandler())

_trace: ContextVar[Mapping[str, str] | None] = ContextVar("trace", default=None)


def event(name: str, **fields: Any) -> None:
    """Record an `ingest`, `route` or `query` event."""
    log.getChild("events").info(name, extra={"fields": fields})


def trace_context() -> Mapping[str, str] | None:
    """What a job stores, so that its steps join the trace of the request that made it."""
    return _trace.get()


@contextmanager
def span(name: str, parent: Mapping[str, str] | None = None) -> Iterator[None]:
    token = _trace.set(parent or _trace.get())
    try:
        yield
    finally:
        _trace.reset(token)
