"""Stream a reply from any server that speaks the OpenAI protocol."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from eagle_rag.config.models import Llm
from eagle_rag.errors import Unavailable
from eagle_rag.models.protocols import Message, TooLong
from eagle_rag.models.provider import Provider

# These think by default, which takes long and adds little to a reading of a few passages.
_NO_THINKING: dict[str | None, dict[str, Any]] = {
    "deepseek": {"thinking": {"type": "disabled"}},
    "qwen": {"enable_thinking": False},
}


class ChatModel:
    def __init__(self, settings: Llm) -> None:
        self.settings, self._provider = settings, Provider("llm", settings)
        self._refused = False

    def stream(
        self, messages: Sequence[Message], deadline: float, cancel: threading.Event | None = None
    ) -> Generator[str]:
        with closing(self._pieces(messages, deadline, cancel)) as pieces:
            try:
                yield from _after_thinking(pieces)
            except Unavailable as error:
                self._refused = error.certain
                raise
        self._refused = False

    def probe(self) -> None:
        """Listing models is free, but does not show a spent quota, and not every server does it."""
        if not self._refused:
            with suppress(Unavailable):
                listed = self._provider.call("/models", None, _model_names, urgent=True)
                if self.settings.model in listed:
                    return
        body = self._body([{"role": "user", "content": "Say OK."}], max_tokens=16)
        self._provider.call("/chat/completions", body, lambda reply: reply["choices"], urgent=True)
        self._refused = False

    def _pieces(
        self, messages: Sequence[Message], deadline: float, cancel: threading.Event | None
    ) -> Generator[str]:
        body = self._body(messages, self.settings.max_tokens) | {"stream": True}
        events = self._provider.events("/chat/completions", body, _delta, deadline, cancel)
        with closing(events):
            for event in events:
                text, finish = event or ("", "stop")
                if text:
                    yield text
                if finish == "stop":
                    return
                if finish == "length":
                    raise TooLong("llm", "The answer was cut at its limit. Raise llm.max_tokens.")
                if finish:  # a content filter, or a server out of resources
                    break
        if not (cancel and cancel.is_set()):
            raise Unavailable("llm", "The server broke off its reply.")

    def _body(self, messages: Sequence[Message], max_tokens: int) -> dict[str, Any]:
        # OpenAI's newer models refuse the old name, and most other servers know only that.
        official = self.settings.base_url == Llm.presets["openai"]["base_url"]
        return {
            **_NO_THINKING.get(self.settings.provider, {}),
            **self.settings.extra_body,
            "model": self.settings.model,
            "messages": messages,
            "max_completion_tokens" if official else "max_tokens": max_tokens,
        }


def _model_names(reply: Any) -> list[str]:
    return [model["id"].removesuffix(":latest") for model in reply["data"]]


def _delta(event: Any) -> tuple[str, str | None]:
    choice = (event.get("choices") or [{}])[0]  # the event that counts tokens has no choice
    text = (choice.get("delta") or {}).get("content") or ""
    finish = choice.get("finish_reason")
    return text.encode(errors="replace").decode(), "stop" if finish == "eos" else finish


def _after_thinking(pieces: Iterable[str]) -> Iterator[str]:
    """Skip the `<think>` block with which some servers start the content."""
    remaining, start = iter(pieces), ""
    for piece in remaining:
        start = (start + piece).lstrip()
        if start.startswith("<think>") and "</think>" in start:
            start = start.partition("</think>")[2].lstrip()
        if not "<think>".startswith(start[:7]):
            yield start
            yield from remaining
