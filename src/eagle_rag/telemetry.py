"""Logs, events and traces. None of them may hold document text or a secret.

As a library, Eagle-RAG only writes to the logger `eagle_rag`; `monitoring.logs` adds outputs.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

Trace = Mapping[str, str]
"""`request_id`, and W3C's `traceparent` if tracing is on."""

log = logging.getLogger("eagle_rag")
log.addHandler(logging.NullHandler())
events = log.getChild("events")
tracer: "Tracer | None" = None

_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def event(name: str, **fields: Any) -> None:
    """Record an `ingest`, `route` or `query` event."""
    events.info(name, extra={"fields": fields})


def trace_context() -> Trace | None:
    """What a job stores, so that its steps join the trace of the request that made it."""
    return _trace.get()


def request_id() -> str | None:
    return (_trace.get() or {}).get("request_id")


@contextmanager
def span(name: str, parent: Trace | None = None, kind: str = "INTERNAL") -> Iterator["Span | None"]:
    """Run as a child of `parent`, or of the present span. Gives None unless tracing is on."""
    trace = dict(parent or _trace.get() or {})
    recorded = _start(tracer, name, kind, trace) if tracer else None
    token = _trace.set(trace or None)
    try:
        yield recorded
    except Exception as error:
        if recorded:
            mark_failed(recorded, type(error).__name__)  # its message may quote a document
        raise
    finally:
        _trace.reset(token)
        if recorded:
            recorded.end()


@contextmanager
def shared_span(name: str, parents: Iterable[Trace | None]) -> Iterator[None]:
    """For a batch of jobs: one span in the trace of each request that has a job in it."""
    distinct = {repr(parent): parent for parent in parents}.values()
    with ExitStack() as spans:
        for parent in distinct:
            spans.enter_context(span(name, parent or {"request_id": ""}, "CONSUMER"))
        if len(distinct) > 1:  # what is logged now belongs to no one of them
            spans.callback(_trace.reset, _trace.set(None))
        yield


def mark_failed(recorded: "Span", cause: str) -> None:
    from opentelemetry.trace import StatusCode

    recorded.set_status(StatusCode.ERROR, cause)


def _start(tracer: "Tracer", name: str, kind: str, trace: dict[str, str]) -> "Span":
    """Start a child of `trace`, and make `trace` name that child."""
    from opentelemetry.trace import SpanKind, set_span_in_context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    w3c, attributes = TraceContextTextMapPropagator(), {"request_id": trace.get("request_id", "")}
    started = tracer.start_span(name, w3c.extract(trace), SpanKind[kind], attributes)
    w3c.inject(trace, set_span_in_context(started))
    return started
