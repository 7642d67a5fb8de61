"""Offer functions as MCP tools, on either transport."""

import asyncio
import base64
import inspect
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from eagle_rag import telemetry
from eagle_rag.access.rights import Role
from eagle_rag.errors import NotFound
from eagle_rag.mcp_server import tools
from eagle_rag.mcp_server.context import Call
from eagle_rag.mcp_server.resilience import Breaker, Cache, resilient_call
from eagle_rag.monitoring.secrets import redactor
from eagle_rag.remote_calls import Body, ErrorReply, invalid, threaded
from eagle_rag.service import EagleRAG
from eagle_rag.tools.arguments import described, model_of
from eagle_rag.tools.library import Picture

_INSTRUCTIONS = (
    "Search the user's own documents. Start with search; then read the pages or the section "
    "around a hit. Cite documents by name and page."
)


@dataclass(frozen=True, slots=True)
class Tool:
    function: Callable[..., Any]
    role: Role
    hidden: (
        str | None
    )  # the parameter that we fill: `call` or `library` in ours, `rag` in a plugin's
    arguments: type[BaseModel]
    described: types.Tool


def _tool(function: Callable[..., Any], role: Role, built_in: bool) -> Tool:
    parameters = inspect.signature(function).parameters
    hidden = next(
        (it for it in (("call", "library") if built_in else ("rag",)) if it in parameters), None
    )
    # A plugin may import EagleRAG only for its type checker.
    arguments = model_of(function, [hidden or ""], Body, {"EagleRAG": EagleRAG})
    offered = types.Tool(
        name=function.__name__,
        description=described(function),
        input_schema=arguments.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=role == "read") if built_in else None,
    )
    return Tool(function, role, hidden, arguments, offered)


class Toolbox:
    def __init__(self, rag: EagleRAG) -> None:
        self._rag, self._redact = rag, redactor(rag.settings)
        self._cache = Cache(rag.settings.mcp.cache_ttl)
        # For each caller, so that one caller's failures neither stop nor inform another.
        self._breakers: dict[tuple[str, str], Breaker] = defaultdict(
            lambda: Breaker(rag.settings.mcp)
        )
        self.tools = {f.__name__: _tool(f, "read", True) for f in tools.READING}
        self.tools |= {f.__name__: _tool(f, "write", True) for f in tools.WRITING}
        for function in rag.plugins.mcp_tools():
            self._add_plugin_tool(function)
        self._server: Server[Any] = Server(
            "eagle-rag",
            version="1",
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    def serve_stdio(self) -> None:
        """Until the client closes the pipe, or a signal comes."""

        async def session() -> None:
            async with stdio_server() as (reader, writer):
                await self._server.run(reader, writer, self._server.create_initialization_options())

        # Not in the main thread: a read of stdin cannot be cancelled, so a signal would not end it.
        thread = threading.Thread(target=asyncio.run, args=(session(),), daemon=True)
        thread.start()
        with suppress(KeyboardInterrupt):
            while thread.is_alive():
                thread.join(1)

    async def serve_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        """One HTTP request that has passed the gate. No state outlives it, so restarts are free."""
        transport = StreamableHTTPSessionManager(
            self._server,
            json_response=True,
            stateless=True,
            max_request_body_size=self._rag.settings.server.body_mb * 2**20,
            json_cancel_on_disconnect=True,
        )
        async with transport.run():
            await transport.handle_request(scope, receive, send)

    def _add_plugin_tool(self, function: Callable[..., Any]) -> None:
        name = function.__name__
        if name in self.tools:
            telemetry.log.error("a plugin's MCP tool is left out, as %s is taken", name)
            return
        try:
            self.tools[name] = _tool(function, "read", False)
        except Exception:
            telemetry.log.exception("the arguments of the MCP tool %s cannot be described", name)

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        access = self._view(context).access
        allowed = [tool for tool in self.tools.values() if access.has(tool.role)]
        return types.ListToolsResult(tools=[tool.described for tool in allowed])

    async def _call(
        self, context: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        view, name = self._view(context), asked.name if asked.name in self.tools else "unknown"
        call = Call(view, context.request is not None, self._cache)
        try:
            with telemetry.span(f"mcp {name}"):
                result = await resilient_call(
                    lambda: self._run(call, asked.name, asked.arguments or {}),
                    self._breakers[name, view.access.caller.id],
                    self._redact,
                )
        finally:
            call.cancel.set()
        if isinstance(result, ErrorReply):
            telemetry.log.info("mcp %s: %s", name, result.error.code)
            return types.CallToolResult(content=[self._content(result)], is_error=True)
        return types.CallToolResult(content=[result])

    async def _run(self, call: Call, name: str, given: Mapping[str, Any]) -> types.ContentBlock:
        if (tool := self.tools.get(name)) is None:
            raise NotFound(f"There is no such tool. Choose from: {', '.join(self.tools)}.")
        call.rag.access.require(tool.role)
        try:
            arguments = dict(tool.arguments.model_validate(given))
        except ValidationError as error:
            raise invalid(error.errors()) from None

        def run() -> Any:  # in a thread, since a library reads the database when it is made
            own = {tool.hidden: getattr(call, tool.hidden, call)} if tool.hidden else {}
            return tool.function(**arguments, **own)

        result = await threaded(run)
        return self._content(await result if asyncio.iscoroutine(result) else result)

    def _content(self, result: object) -> types.ContentBlock:
        if isinstance(result, Picture):
            data = base64.b64encode(result.data).decode()
            return types.ImageContent(type="image", data=data, mime_type=result.media_type)
        text = result if isinstance(result, str) else to_json(result, inf_nan_mode="null").decode()
        longest = 2 * self._rag.settings.mcp.result_chars  # ours fit; a plugin's may not
        return types.TextContent(
            type="text", text=text[:longest] + " … (cut short)" * (len(text) > longest)
        )

    def _view(self, context: ServerRequestContext[Any]) -> EagleRAG:
        request = context.request
        return self._rag if request is None else self._rag.acting_for(request.scope["caller"])
