"""What happens to every request: an id, a span, the gate, a size limit and a measurement."""

import asyncio
import logging
import re
import secrets
import time

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eagle_rag import telemetry
from eagle_rag.api.access import Site, caller_of
from eagle_rag.api.replies import refusal
from eagle_rag.errors import Unavailable
from eagle_rag.remote_calls import TooLarge

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_ALWAYS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),  # no other site may embed a page image
]


class TelemetryMiddleware:
    """Also turns any error that reaches it into a reply."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, headers, status = time.perf_counter(), HTTPConnection(scope).headers, 0
        given = headers.get("x-request-id", "")
        trace = {"request_id": given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)}
        if telemetry.tracer and (parent := headers.get("traceparent")):
            trace["traceparent"] = parent[:100]

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], message.get("headers", ())
                message["headers"] = [
                    *own,
                    *_ALWAYS,
                    (b"x-request-id", trace["request_id"].encode()),
                ]
                if not any(name == b"cache-control" for name, _ in own):
                    message["headers"].append((b"cache-control", b"no-store"))
            await send(message)

        async def refuse(error: Exception) -> None:
            hints = self._site.visitors and self._site.visitors.challenge(scope["path"])
            reply = refusal(error, self._site.redact, hints or {})
            if not status:  # otherwise the server cuts the connection, which the client sees
                await reply(scope, receive, stamped)

        with telemetry.span("request", trace, "SERVER") as span:
            try:
                await self._app(scope, receive, stamped)
            except ClientDisconnect:
                pass
            except asyncio.CancelledError:
                if not self._site.closing.is_set():
                    raise
                await refuse(Unavailable("server", "it is shutting down"))
            except Exception as error:
                await refuse(error)
            # The route's pattern, as a path or a query may hold what users typed.
            unnamed = "/mcp" if scope["path"] in ("/mcp", "/mcp/") else "other"
            route = getattr(scope.get("route"), "path", unnamed)
            method = scope["method"] if scope["method"] in _METHODS else "OTHER"
            status, seconds = status or 499, time.perf_counter() - began
            self._site.metrics.requests.labels(method, route, status).observe(seconds)
            level = _level(method, route, status)
            telemetry.log.log(level, "%s %s %d in %.0f ms", method, route, status, seconds * 1000)
            if span:
                span.update_name(f"{method} {route}")
                span.set_attributes({"http.route": route, "http.response.status_code": status})
                if status >= 500:
                    telemetry.mark_failed(span, str(status))


class GateMiddleware:
    """Refuses before a body is read. A stranger's request may not have a large one."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._gate, self._settings = app, site.gate, site.rag.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        self._gate.check_address(request)
        if scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        limit, advice = self._settings.server.body_mb * 2**20, "raise server.body_mb"
        if scope["path"] == "/session":
            limit, advice = 2**12, "send only the key"
        else:
            await caller_of(request)
        if scope["path"] == "/admin/restore":  # a whole backup; the route checks the role first
            return await self._app(scope, receive, send)
        is_form = request.headers.get("content-type", "").startswith("multipart/")
        if is_form and scope["path"] == "/ingest":
            limit = int((self._settings.parsing.limits.file_mb + 1) * 2**20)
            advice = "raise parsing.limits.file_mb"
        message = f"The request is larger than {limit:,} bytes. Split it, or {advice}."
        if int(request.headers.get("content-length", 0)) > limit:
            raise TooLarge(message)

        async def counted() -> Message:
            nonlocal limit
            piece = await receive()
            limit -= len(piece.get("body", b""))
            if limit < 0:
                raise HTTPException(413, message)  # FastAPI would call any other error a 400
            return piece

        await self._app(scope, counted, send)


def _level(method: str, route: str, status: int) -> int:
    if status >= 500:
        return logging.WARNING
    reads = method in ("GET", "HEAD") or route.startswith(("/search", "/query", "/v1", "/mcp"))
    reads = reads or route.endswith("/marks")
    return logging.DEBUG if reads and status < 400 else logging.INFO
