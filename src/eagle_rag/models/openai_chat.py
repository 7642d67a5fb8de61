"""Chat in OpenAI's protocol, learning from a server's errors which form of it the server takes."""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from eagle_rag.config.models import Llm
from eagle_rag.models.protocols import Message, Tool
from eagle_rag.models.provider import Provider
from eagle_rag.models.refusals import Rejected

_PATH = "/chat/completions"
# These think by default, which takes long and adds little to a reading of a few passages.
_NO_THINKING: dict[str | None, dict[str, Any]] = {
    "deepseek": {"thinking": {"type": "disabled"}},
    "qwen": {"enable_thinking": False},
}
_CONTEXT_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


class OpenAiChat:
    def __init__(self, settings: Llm) -> None:
        self._settings, self._provider = settings, Provider("llm", settings, listing="/models")
        self._extra = _NO_THINKING.get(settings.provider, {}) | settings.extra_body
        # OpenAI's newer models refuse the old name, and most other servers know only that.
        self._limit = "max_completion_tokens" if settings.at_openai else "max_tokens"
        self._with_tools: dict[str, Any] = {}
        self._counts: bool | None = None  # whether the server takes `stream_options`

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        max_tokens: int,
        read: Callable[[Any], str],
        deadline: float,
        cancel: threading.Event | None,
    ) -> Generator[str]:
        count = self._counts is not False
        while True:
            body = self._body(messages, tools, max_tokens) | {"stream": True}
            if count:
                body["stream_options"] = {"include_usage": True}
            try:
                yield from self._provider.stream(_PATH, body, read, deadline, cancel)
            except Rejected as error:
                if self._learn(error, body):
                    continue
                if not count or self._counts:
                    raise
                count = False  # not every server says which field it objects to
            else:
                if not (cancel and cancel.is_set()):
                    self._counts = count
                return

    def ping(self, messages: Sequence[Message], max_tokens: int) -> None:
        body = self._body(messages, (), max_tokens)
        try:
            self._provider.call(_PATH, body, lambda reply: reply["choices"], urgent=True)
        except Rejected as error:
            if not self._learn(error, body):
                raise
            self.ping(messages, max_tokens)

    def listed(self) -> bool:
        return self._settings.model in self._provider.call("/models", None, listing, urgent=True)

    def context_size(self) -> int | None:
        def read(reply: Any) -> int | None:
            entry = listing(reply).get(self._settings.model, {})
            sizes = [*map(entry.get, _CONTEXT_FIELDS), (entry.get("meta") or {}).get("n_ctx")]
            return next((int(size) for size in sizes if size), None)

        return self._provider.call("/models", None, read, urgent=True)

    def _body(
        self, messages: Sequence[Message], tools: Sequence[Tool], max_tokens: int
    ) -> dict[str, Any]:
        if tools and self._settings.provider == "deepseek":
            # With tools and thinking, it wants this field in each of its turns, if only empty.
            blank = {"reasoning_content": ""}
            messages = [{**blank, **m} if m["role"] == "assistant" else m for m in messages]
        return {
            **self._extra,
            **({"tools": tools, **self._with_tools} if tools else {}),
            "model": self._settings.model,
            "messages": messages,
            self._limit: max_tokens,
        }

    def _learn(self, error: Rejected, body: Mapping[str, Any]) -> bool:
        """Do from now on as the error asks, and say whether that changes this request."""
        if error.wanted == "max_completion_tokens" and error.wanted not in body:
            self._limit = error.wanted
            return True
        # OpenAI's newest models take tools in this protocol only if they do not reason.
        if error.wanted == "reasoning_effort" and "tools" in body and error.wanted not in body:
            self._with_tools = {error.wanted: "none"}
            return True
        return False


def listing(reply: Any) -> dict[str, Any]:
    """The entries of `/models` by each name that they answer to."""
    return {
        name: model
        for model in reply["data"]
        for name in (model["id"], model["id"].removesuffix(":latest").removeprefix("models/"))
    }
