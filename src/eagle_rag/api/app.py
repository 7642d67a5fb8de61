"""Put the routes together."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from eagle_rag import console, telemetry
from eagle_rag.api import (
    chat,
    conversations,
    documents,
    ingest,
    language_model,
    monitoring,
    people,
    search,
    session,
    sources,
    tasks,
    upkeep,
)
from eagle_rag.api.access import Site, site_of
from eagle_rag.api.mcp import McpEndpoint
from eagle_rag.api.middleware import GateMiddleware, TelemetryMiddleware
from eagle_rag.api.replies import Json, refusal
from eagle_rag.remote_calls import Error, ErrorReply, invalid
from eagle_rag.service import EagleRAG

_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}
_ERRORS: dict[int | str, dict[str, Any]] = {
    kind: {"model": ErrorReply, "description": "An error, which says what to do."}
    for kind in ("4XX", "5XX")
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        return schema


def create_app(rag: EagleRAG) -> FastAPI:
    """The ASGI application. It does not work the queue: call `rag.runner.start()` for that."""
    site = Site(rag)
    app = _App(
        title="Eagle-RAG",
        summary="Documents in; search and cited answers out.",
        version="1",  # of the interface, not of the package
        docs_url=None,  # FastAPI's pages load scripts from other hosts
        redoc_url=None,
        responses=_ERRORS,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unroutable},
        # FastAPI's own spans would hold queries and error messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    for routes in (
        search,
        conversations,
        ingest,
        documents,
        sources,
        tasks,
        upkeep,
        monitoring,
        session,
        people,
        language_model,
        chat,
    ):
        app.include_router(routes.router)
    mcp = McpEndpoint(rag)
    for path in ("/mcp", "/mcp/"):  # clients do not follow a redirect
        app.router.routes.append(Route(path, mcp, methods=["POST"]))
    console.install(app)
    app.add_middleware(GateMiddleware, site=site)
    app.add_middleware(TelemetryMiddleware, site=site)
    return app


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    return refusal(invalid(error.errors()), site_of(request).redact)


async def _unroutable(_: Request, error: HTTPException) -> Response:
    status = 422 if error.status_code == 400 else error.status_code
    advice = ". /openapi.json lists the routes." if status in (404, 405) else ""
    fault = Error(_CODES.get(status, "bad_request"), error.detail + advice, telemetry.request_id())
    return Json(ErrorReply(fault), status, error.headers)
