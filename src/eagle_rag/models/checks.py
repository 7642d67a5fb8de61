"""Make a real call to each configured model, and report what works."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from eagle_rag import models
from eagle_rag.config import Settings
from eagle_rag.config.models import Llm, Served
from eagle_rag.errors import EagleError
from eagle_rag.models.protocols import LanguageModel, NoTools, Tool, ToolCall, TooLong
from eagle_rag.models.refusals import BadKey

_QUESTION = [{"role": "user", "content": "Use the search tool to find the kettle's warranty."}]
_SEARCH: Tool = {
    "type": "function",
    "function": {
        "name": "search",
        "description": "Search the documents.",
        "parameters": {
            "type": "object",
            "properties": {"query": {"type": "string"}},
            "required": ["query"],
        },
    },
}


@dataclass(frozen=True, slots=True)
class Check:
    """None stands for what does not apply to this model, or could not be found out."""

    part: str
    provider: str | None
    model: str
    ok: bool
    key: Literal["accepted", "refused", "missing"] | None = None
    tools: Literal["called", "ignored", "refused"] | None = None
    context_tokens: int | None = None
    dimensions: int | None = None
    error: str | None = None


def check(settings: Settings) -> Iterator[Check]:
    text, pictures, cores = settings.embedding.text, settings.embedding.visual, settings.cores
    yield _check("encoder", text, lambda: _encode(models.text_encoder(text, cores)))
    if visual := models.get_visual_encoder(pictures, cores):
        yield _check("visual_encoder", pictures, lambda: _encode(visual))
    if reranker := models.reranker(settings.rerank, cores):
        yield _check("reranker", settings.rerank, reranker.probe)
    if settings.llm.provider:
        yield check_llm(settings.llm)


def check_llm(settings: Llm) -> Check:
    from eagle_rag.models.chat import ChatModel

    return _check("llm", settings, lambda: _chat(ChatModel(settings)))


def _check(part: str, settings: Served, call: Callable[[], dict[str, Any] | None]) -> Check:
    named = (part, settings.provider, settings.model)
    try:
        found = call() or {}
    except BadKey as error:
        return Check(*named, False, "refused" if settings.api_key else "missing", error=str(error))
    except EagleError as error:
        return Check(*named, False, error=str(error))
    return Check(*named, True, "accepted" if settings.api_key else None, **found)


def _encode(encoder: models.TextEncoder | models.VisualEncoder) -> dict[str, Any]:
    return {"dimensions": len(encoder.encode_query("kettle"))}


def _chat(llm: LanguageModel) -> dict[str, Any]:
    try:
        tools = "called" if _calls_a_tool(llm, [_SEARCH]) else "ignored"
    except NoTools:
        tools = "refused"
        _calls_a_tool(llm, [])  # that refusal does not show that the model writes at all
    return {"tools": tools, "context_tokens": llm.context_size()}


def _calls_a_tool(llm: LanguageModel, tools: list[Tool]) -> bool:
    deadline, items = time.monotonic() + llm.settings.timeout, []
    try:
        for item in llm.stream(_QUESTION, deadline, tools=tools):
            items.append(item)
    except TooLong:
        if not any(isinstance(item, str) for item in items):
            raise  # all its tokens went on reasoning, as they would in an answer
    return any(isinstance(item, ToolCall) for item in items)
