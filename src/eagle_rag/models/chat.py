"""A language model on a server: its text as it comes, then its tool calls and its usage."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress

from eagle_rag.config.models import Llm
from eagle_rag.errors import Unavailable
from eagle_rag.models.call_memory import CallMemory
from eagle_rag.models.ollama_chat import OllamaChat
from eagle_rag.models.openai_chat import OpenAiChat
from eagle_rag.models.protocols import Message, NoTools, Tool, ToolCall, Usage
from eagle_rag.models.reasoning import ReasoningFilter
from eagle_rag.models.reply import Reply

_TRIVIAL = [{"role": "user", "content": "Reply with the one word OK."}]
_FEW_TOKENS = 16


class ChatModel:
    def __init__(self, settings: Llm) -> None:
        self.settings, self.has_tools = settings, True
        self._server = (
            OllamaChat(settings) if settings.provider == "ollama" else OpenAiChat(settings)
        )
        self._memory = CallMemory(2 * settings.timeout)  # a slow search extends an answer's time
        self._refused = False
        # Whether replies start with reasoning that has no opening tag. None until one has shown.
        self._unmarked = False if settings.at_openai else settings.unmarked_reasoning

    def stream(
        self,
        messages: Sequence[Message],
        deadline: float,
        cancel: threading.Event | None = None,
        tools: Sequence[Tool] = (),
    ) -> Generator[str | ToolCall | Usage]:
        if tools and not self.has_tools:
            raise NoTools("llm", f"The server takes no tools for {self.settings.model}.")
        reply, cancel = Reply(), cancel or threading.Event()
        try:
            yield from self._text(reply, messages, tools, deadline, cancel)
        except Unavailable as error:
            self._refused = error.certain
            if tools and isinstance(error, NoTools):
                self.has_tools = False
            raise
        if cancel.is_set():
            return
        self._refused, failure = False, reply.failure()
        if not failure:
            yield from self._memory.calls_of(reply)
        if reply.usage:
            yield reply.usage
        if failure:
            raise failure

    def probe(self) -> None:
        """Listing models is free, but does not show a spent quota, and not every server does it."""
        if not self._refused:
            with suppress(Unavailable):
                if self._server.listed():
                    return
        self._server.ping(_TRIVIAL, _FEW_TOKENS)
        self._refused = False

    def context_size(self) -> int | None:
        with suppress(Unavailable):
            return self._server.context_size()
        return None

    def _text(
        self,
        reply: Reply,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        deadline: float,
        cancel: threading.Event,
    ) -> Generator[str]:
        if self._unmarked is None and self.settings.provider == "ollama":
            self._try_for_reasoning(deadline, cancel)  # free there, and lets a slow reply stream
        if cancel.is_set():
            return
        sent, limit = [self._memory.restored(m) for m in messages], self.settings.max_tokens
        answer = ReasoningFilter(hold=self._unmarked is not False)
        with closing(
            self._server.stream(sent, tools, limit, reply.add, deadline, cancel)
        ) as pieces:
            try:
                for piece in pieces:
                    answer.hold &= not reply.thought_apart
                    if text := answer.feed(piece):
                        yield text
            except Unavailable:
                if not reply.finish:  # after that, only the count of tokens is lost
                    raise
        self._note_reasoning(reply, answer)
        if reply.cut and self._unmarked is None:  # what is held may be an answer or a thought
            self._try_for_reasoning(deadline, cancel)
        sound = not reply.failure() or (reply.cut and self._unmarked is False)
        if sound and not cancel.is_set() and (text := answer.rest()):
            yield text

    def _try_for_reasoning(self, deadline: float, cancel: threading.Event) -> None:
        """A model that does not reason ends a trivial reply within a few tokens."""
        reply, answer = Reply(), ReasoningFilter(hold=True)
        for piece in self._server.stream(_TRIVIAL, (), _FEW_TOKENS, reply.add, deadline, cancel):
            answer.feed(piece)
        self._note_reasoning(reply, answer)

    def _note_reasoning(self, reply: Reply, answer: ReasoningFilter) -> None:
        if answer.unopened and self.settings.unmarked_reasoning is None:
            self._unmarked = True
        elif self._unmarked is None and (reply.thought_apart or not reply.failure()):
            self._unmarked = False
