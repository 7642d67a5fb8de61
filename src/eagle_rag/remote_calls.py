"""What HTTP and MCP share: strict arguments, threads for blocking calls, one shape of error."""

import asyncio
import contextvars
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict

from eagle_rag import disk, errors, telemetry

P = ParamSpec("P")
T = TypeVar("T")

# Many, as most of them only wait: for a model, a job or a slow dependency.
THREADS = 256
_POOL = ThreadPoolExecutor(THREADS, "request")


class Unauthorized(errors.EagleError):
    code = "unauthorized"


class BadToken(Unauthorized):
    """One that was sent, as opposed to none."""


class LacksScope(errors.Forbidden):
    """An agent's token is good, but was not given for enough."""

    def __init__(self, scope: str) -> None:
        super().__init__(f"This token lacks the scope {scope}.")
        self.scope = scope


class TooLarge(errors.EagleError):
    code = "too_large"


_STATUSES: Mapping[type[Exception], int] = {
    Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    TooLarge: 413,
    errors.TooMany: 429,
    errors.BadRequest: 422,
    errors.Fatal: 422,
    errors.EagleError: 503,
}


@dataclass(frozen=True, slots=True)
class Error:
    code: str
    message: str
    request_id: str | None
    part: str | None = None  # the dependency that is unavailable


@dataclass(frozen=True, slots=True)
class ErrorReply:
    error: Error


class Body(BaseModel):
    # An unknown field is an error: a misspelt filter must not widen a search.
    model_config = ConfigDict(extra="forbid")


def explain(error: Exception, redact: Callable[[str], str]) -> tuple[int, ErrorReply]:
    """The status and body for an error. One that we did not expect is logged, and not shown."""
    request, error = telemetry.request_id(), disk.full_disk(error) or error
    if not isinstance(error, errors.EagleError):
        telemetry.log.error("a request failed", exc_info=error)
        advice = "The server met a fault of its own. Its log has the details."
        return 500, ErrorReply(Error("internal", advice, request))
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    message = redact(str(error)[:2000].encode(errors="replace").decode())
    return status, ErrorReply(Error(error.code, message, request, getattr(error, "part", None)))


def invalid(faults: Sequence[Mapping[str, Any]]) -> errors.BadRequest:
    """Say where pydantic found fault and why, but do not repeat what was sent."""
    said = []
    for fault in faults[:5]:
        place = ".".join(str(step)[:50] for step in fault["loc"] if step != "body") or "the body"
        if fault["type"] == "json_invalid" or isinstance(fault.get("input"), bytes):
            said.append("Send valid JSON, with `Content-Type: application/json`")
        elif fault["type"] == "extra_forbidden":
            said.append(f"{place}: there is no such field")
        else:
            said.append(f"{place}: {fault['msg']}")
    return errors.BadRequest("; ".join(said) + ".")


def threaded(
    function: Callable[P, T], *arguments: P.args, **options: P.kwargs
) -> asyncio.Future[T]:
    """Run a blocking call. Cancelling the wait leaves the call to end by itself."""
    call = partial(contextvars.copy_context().run, function, *arguments, **options)
    return asyncio.get_running_loop().run_in_executor(_POOL, call)
