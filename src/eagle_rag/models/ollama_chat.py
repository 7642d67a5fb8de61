"""Chat in Ollama's own protocol, translating from and to OpenAI's.

Ollama's `/v1` can neither enlarge the context nor refuse a prompt that exceeds it. It drops the
prompt's start instead, which holds the instructions and the best passages.
"""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from eagle_rag.config.models import Llm
from eagle_rag.models.openai_chat import listing
from eagle_rag.models.protocols import Message, Tool
from eagle_rag.models.provider import Provider
from eagle_rag.models.reply import parsed

_PATH, _MODELS = "/api/chat", "/v1/models"
_NOT_OPTIONS = ("think", "keep_alive", "format", "truncate", "shift")


class OllamaChat:
    def __init__(self, settings: Llm) -> None:
        self._model, self._extra = settings.model, _native_fields(settings)
        self._provider = Provider("llm", settings, settings.base_url.removesuffix("/v1"), _MODELS)

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        max_tokens: int,
        read: Callable[[Any], str],
        deadline: float,
        cancel: threading.Event | None,
    ) -> Generator[str]:
        body = self._body(messages, max_tokens) | ({"tools": tools} if tools else {})
        return self._provider.stream(
            _PATH, body, lambda line: read(_chunk(line)), deadline, cancel, json_lines=True
        )

    def ping(self, messages: Sequence[Message], max_tokens: int) -> None:
        body = self._body(messages, max_tokens) | {"stream": False}
        self._provider.call(_PATH, body, lambda reply: reply["message"], urgent=True)

    def listed(self) -> bool:
        return self._model in self._provider.call(_MODELS, None, listing, urgent=True)

    def context_size(self) -> int | None:
        def read(reply: Any) -> int | None:
            facts = reply["model_info"].items()
            sizes = [size for name, size in facts if name.endswith(".context_length")]
            return min(map(int, filter(None, [*sizes, self._extra["options"]["num_ctx"]])))

        return self._provider.call("/api/show", {"model": self._model}, read, urgent=True)

    def _body(self, messages: Sequence[Message], max_tokens: int) -> dict[str, Any]:
        names = {
            call["id"]: call["function"]["name"]
            for message in messages
            for call in message.get("tool_calls") or ()
        }
        return self._extra | {
            "model": self._model,
            "messages": [_native_message(message, names) for message in messages],
            "options": self._extra["options"] | {"num_predict": max_tokens},
        }


def _native_fields(settings: Llm) -> dict[str, Any]:
    """`extra_body` may have OpenAI's form, in which `temperature` and the like stand at the top."""
    given = dict(settings.extra_body)
    effort = given.pop("reasoning_effort", "none")
    fields = {"think": effort != "none" and effort, "truncate": False, "shift": False}
    fields |= {name: given.pop(name) for name in _NOT_OPTIONS if name in given}
    options = {"num_ctx": settings.context_tokens, **given.pop("options", {}), **given}
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]
    return fields | {"options": options}


def _native_message(message: Message, tool_names: Mapping[str, str]) -> dict[str, Any]:
    content = message.get("content") or ""
    parts: list[Any] = [{"text": content}] if isinstance(content, str) else content
    answered = message.get("tool_call_id", "")
    optional = {
        "images": [p["image_url"]["url"].partition(",")[2] for p in parts if "image_url" in p],
        "thinking": message.get("reasoning_content"),
        "tool_calls": [_native_call(call) for call in message.get("tool_calls") or ()],
        "tool_call_id": answered,
        "tool_name": tool_names.get(answered),
    }
    return {
        "role": message["role"],
        "content": "\n".join(part["text"] for part in parts if "text" in part),
        **{name: value for name, value in optional.items() if value},
    }


def _native_call(call: Mapping[str, Any]) -> dict[str, Any]:
    name, arguments = call["function"]["name"], parsed(call["function"]["arguments"])
    return {"id": call["id"], "function": {"name": name, "arguments": arguments}}


def _chunk(line: Any) -> dict[str, Any]:
    message = line.get("message") or {}
    finish = (line.get("done_reason") or "stop") if line["done"] else None
    delta = message | {"reasoning_content": message.get("thinking")}
    return {
        "choices": [{"delta": delta, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": line.get("prompt_eval_count"),
            "completion_tokens": line.get("eval_count"),
        },
    }
