"""Take a question: find its history, scope and instructions, and save and charge its answer."""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from eagle_rag.access.rights import Access
from eagle_rag.access.usage import Meter
from eagle_rag.answer.keeping import Keeper
from eagle_rag.answer.model_choice import CurrentModel
from eagle_rag.answer.responding import Responder
from eagle_rag.catalog import bases
from eagle_rag.conversations.saved import Conversations
from eagle_rag.db import Database
from eagle_rag.errors import BadRequest
from eagle_rag.models import Readers
from eagle_rag.records import Answer, Scope, Step, Turn
from eagle_rag.tools.library import Library
from eagle_rag.validation import turns


@dataclass(frozen=True, slots=True)
class Desk:
    db: Database
    access: Access
    meter: Meter
    readers: Readers | None
    llm: CurrentModel
    library: Callable[[Scope], Library]

    def take(
        self,
        question: str,
        top_k: int,
        scope: Scope | None,
        history: Sequence[Turn | Mapping[str, str]],
        instructions: str,
        conversation_id: str | None,
        cancel: threading.Event,
        patience: float,
    ) -> Generator[str | Step | Answer]:
        """Refuses a wrong call at once, not at the first piece."""
        saved, caller, past = (
            Conversations(self.db, self.access),
            self.access.caller,
            turns(history),
        )
        if conversation_id is not None:
            if past:
                raise BadRequest("A saved conversation has its own history. Give only one of them.")
            kept, past[:] = saved.resume(conversation_id)
            scope = scope or kept
        scope = scope or Scope()
        found = bases.named(self.db, self.access, scope.kb_names)
        if llm := self.llm():
            self.meter.require_tokens(caller)
        told = dict.fromkeys(filter(None, [*(base.instructions for base in found), instructions]))
        library, charge = self.library(scope), partial(self.meter.charge, caller)
        responder = Responder(library, self.readers, llm, cancel, charge, patience)

        def settled(answer: Answer) -> Answer:
            if answer.usage:
                self.meter.save()
            if conversation_id is None:
                return answer
            keeper = Keeper(saved, conversation_id, library, [base.id for base in found])
            return keeper.keep(question, past, answer)

        def items() -> Generator[str | Step | Answer]:
            with closing(responder.respond(question, top_k, past, "\n".join(told))) as made:
                yield from (settled(it) if isinstance(it, Answer) else it for it in made)

        return items()
