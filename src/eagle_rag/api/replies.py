"""JSON replies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.responses import Response

from eagle_rag.records import Listing
from eagle_rag.remote_calls import BadToken, LacksScope, explain


@dataclass(frozen=True, slots=True)
class Count:
    """How many things a call changed."""

    count: int


class Json(Response):
    """Writes records as they are. A route names their type in `response_model`, for the schema."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="null")


def some_of(items: Sequence[object], limit: int | None = None, offset: int = 0) -> Json:
    return Json(Listing(items[offset:][:limit], len(items)))


def refusal(error: Exception, redact: Callable[[str], str], hints: Mapping[str, str] = {}) -> Json:
    """`hints` tell a client that lacks a good token where to get one."""
    status, body = explain(error, redact)
    headers, said = {}, dict(hints)
    if isinstance(error, LacksScope):
        said |= {"error": "insufficient_scope", "scope": error.scope}
    elif isinstance(error, BadToken) and hints:
        said["error"] = "invalid_token"
    if status == 401 or "error" in said:
        pairs = ", ".join(f'{name}="{value}"' for name, value in said.items())
        headers["WWW-Authenticate"] = f"Bearer {pairs}".strip()
    elif status in (429, 503):
        headers["Retry-After"] = str(getattr(error, "retry_after", 5))
    return Json(body, status, headers)
