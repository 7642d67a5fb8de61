"""Save an answer in its conversation, before the caller gets it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from eagle_rag.answer.conversation import standalone
from eagle_rag.answer.provenance import drawn_on
from eagle_rag.conversations.saved import Conversations, Exchange
from eagle_rag.errors import Unavailable
from eagle_rag.records import Answer, Degraded, Turn
from eagle_rag.tools.library import Library


@dataclass(frozen=True, slots=True)
class Keeper:
    conversations: Conversations
    conversation_id: str
    library: Library
    kb_ids: Sequence[int]

    def keep(self, question: str, history: Sequence[Turn], answer: Answer) -> Answer:
        library = self.library
        try:
            whole = standalone(question, history, lambda text: library.search(text, 1).names)
            sources = drawn_on(question, answer, library.seen)
            exchange = Exchange(
                question,
                f"{whole.context} {whole.text}".strip(),
                library.scope,
                self.kb_ids,
                answer,
                sources,
            )
            return replace(answer, turn=self.conversations.add(self.conversation_id, exchange))
        except Unavailable as error:
            lost = Degraded("conversation", f"this turn was not saved, as {error}")
            return replace(answer, degraded=[*answer.degraded, lost])
