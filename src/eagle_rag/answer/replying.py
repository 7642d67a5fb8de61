"""One call of the language model, whose text is passed on once it is known to be an answer."""

import re
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from eagle_rag.answer.checking import Checker
from eagle_rag.answer.prompt import NO_ANSWER
from eagle_rag.models.protocols import LanguageModel, Message, Tool, ToolCall, TooLong, Usage
from eagle_rag.records import Spent

_PREAMBLE = 160  # characters that a model may say before it calls a tool
_CHARACTERS_A_TOKEN = 4
_A_CALL = re.compile(r"""(?i)(?:```\w*\s*)?(?:\[\s*)?\{\s*["']|<\|?(?:tool|function)|\[TOOL""")
_DECLINES = re.compile(r"\[NO_ANSWER\]|NO_ANSWER\W*$")


@dataclass(slots=True)
class Reply:
    text: str = ""  # as the model wrote it
    calls: list[ToolCall] = field(default_factory=list)
    cut: TooLong | None = None
    is_streamed: bool = False

    @property
    def start(self) -> str:
        return self.text.lstrip("*\"' \n")

    @property
    def declines(self) -> bool:
        return bool(_DECLINES.match(self.start))

    @property
    def is_a_bad_call(self) -> bool:
        """A model that cannot call tools writes the call as text."""
        return bool(
            _A_CALL.match(self.start) and re.search(r"name|argument|tool|function", self.text)
        )


@dataclass(slots=True)
class Caller:
    llm: LanguageModel
    deadline: float
    cancel: threading.Event
    charge: Callable[[Spent], None]
    spent: Spent = field(default_factory=Spent)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        checker: Checker | None = None,
    ) -> Generator[str, None, Reply]:
        """With no checker, it yields nothing."""
        reply = Reply()
        self._count(1, used := Usage(0, 0))
        try:
            with closing(self.llm.stream(messages, self.deadline, self.cancel, tools)) as items:
                for item in items:
                    if isinstance(item, ToolCall):
                        reply.calls.append(item)
                    elif isinstance(item, Usage):
                        self._count(0, used := item)
                    else:
                        reply.text += item
                        if checker and (new := _passed_on(item, reply, checker, bool(tools))):
                            yield new
        except TooLong as error:
            reply.cut = error
        finally:
            self.charge(_billed(used, messages, reply))
        return reply

    def quietly(self, messages: Sequence[Message]) -> Reply:
        try:
            next(self.call(messages))
        except StopIteration as end:
            reply: Reply = end.value
        return reply

    def _count(self, calls: int, usage: Usage) -> None:
        with self._lock:
            so_far = self.spent
            self.spent = Spent(
                so_far.calls + calls,
                so_far.prompt_tokens + usage.prompt_tokens,
                so_far.completion_tokens + usage.completion_tokens,
            )


def _billed(used: Usage, messages: Sequence[Message], reply: Reply) -> Spent:
    """A server that does not count, or a caller who leaves early, must not lift the limit."""
    if used.prompt_tokens or not (reply.text or reply.calls):
        return Spent(1, used.prompt_tokens, used.completion_tokens)
    contents = (message.get("content") or "" for message in messages)
    parts = (part for it in contents for part in ([{"text": it}] if isinstance(it, str) else it))
    sent = sum(len(part.get("text", "")) for part in parts)
    return Spent(1, sent // _CHARACTERS_A_TOKEN, len(reply.text) // _CHARACTERS_A_TOKEN)


def _passed_on(piece: str, reply: Reply, checker: Checker, has_tools: bool) -> str:
    checker.feed(piece)
    if not reply.is_streamed:
        start = reply.start
        may_decline = (
            reply.declines or NO_ANSWER.startswith(start) or NO_ANSWER[1:].startswith(start)
        )
        may_call = (
            has_tools and not checker.cites and (len(start) < _PREAMBLE or _A_CALL.match(start))
        )
        reply.is_streamed = not (may_decline or may_call)
    return checker.take() if reply.is_streamed else ""
