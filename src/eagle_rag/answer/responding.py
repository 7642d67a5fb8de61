"""Answer a question: with a language model if there is one and it works, or else with quotes."""

import math
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from eagle_rag.answer import recalling
from eagle_rag.answer.conversation import standalone
from eagle_rag.answer.looking import Looker
from eagle_rag.answer.prompt import Brief
from eagle_rag.answer.quoting import Quoter
from eagle_rag.answer.replying import Caller
from eagle_rag.answer.writing import Writer
from eagle_rag.errors import Unavailable
from eagle_rag.models import LanguageModel, Readers
from eagle_rag.models.reader import Reader
from eagle_rag.records import Answer, Degraded, Spent, Step, Turn
from eagle_rag.retrieval.search import LONGEST_QUERY
from eagle_rag.tools.library import Library

_TO_LOAD = 5  # seconds that a reader gets, though the language model took all the time
_BROKE_OFF = "\n\n(The answer above broke off. Disregard it; this is what the documents say.)\n\n"


@dataclass(frozen=True, slots=True)
class Responder:
    library: Library
    readers: Readers | None
    llm: LanguageModel | None
    cancel: threading.Event
    charge: Callable[[Spent], None]
    patience: float = math.inf

    def respond(
        self, question: str, top_k: int, history: Sequence[Turn], instructions: str
    ) -> Generator[str | Step | Answer]:
        """Yield steps and pieces of the text as they come, and last the whole answer.

        Setting `cancel` ends the generator with no answer. Closing it has the same effect.
        """
        latest = time.monotonic() + self.patience
        degraded, started, caller = [], False, None
        if self.llm:
            whole = standalone(question, history, lambda text: self.library.search(text, 1).names)
            results = self.library.search(f"{whole.context} {whole.text}"[-LONGEST_QUERY:], top_k)
            brief = Brief(question, recalling.recent(history, self.library), instructions)
            deadline = min(time.monotonic() + self.llm.settings.timeout, latest)
            caller = Caller(self.llm, deadline, self.cancel, self.charge) if results.hits else None
        if caller:
            try:
                with closing(Writer(brief, self.library, results, caller).write()) as written:
                    for item in written:
                        started |= isinstance(item, str)
                        yield (
                            replace(item, usage=caller.spent) if isinstance(item, Answer) else item
                        )
                return
            except Unavailable as error:
                if error.part != "llm":
                    raise
                late = f"it did not answer within this call's {self.patience:.0f} s"
                degraded.append(
                    Degraded("llm", late if time.monotonic() >= latest else error.reason)
                )
        looker = Looker(self.library, lambda is_english: self._reader(is_english, latest), degraded)
        answer = Quoter(looker).answer(question, history)
        yield _BROKE_OFF * started + answer.answer
        yield replace(answer, usage=caller.spent if caller else None)

    def _reader(self, is_english: bool, latest: float) -> Reader | None:
        if not self.readers or (self.llm and not self.readers.is_on_disk(is_english)):
            return None  # a language model's outage is no reason for a download
        return self.readers.get(is_english, max(latest - time.monotonic(), _TO_LOAD))
