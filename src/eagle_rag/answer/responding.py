"""Answer a question: with a language model if there is one and it works, or else with quotes."""

import math
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from eagle_rag.answer import follow_up
from eagle_rag.answer.library import Library
from eagle_rag.answer.looking import Looker
from eagle_rag.answer.quoting import Quoter
from eagle_rag.answer.writing import PageImage, written_answer
from eagle_rag.errors import Unavailable
from eagle_rag.models import LanguageModel, Readers
from eagle_rag.models.reader import Reader
from eagle_rag.records import Answer, Degraded, Turn

_TO_LOAD = 5  # seconds that a reader gets, though the language model took all the time
_BROKE_OFF = "\n\n(The answer above broke off. Disregard it; this is what the documents say.)\n\n"


def respond(
    question: str,
    library: Library,
    *,
    top_k: int,
    readers: Readers | None,
    llm: LanguageModel | None,
    history: Sequence[Turn] = (),
    page_image: PageImage | None = None,
    cancel: threading.Event | None = None,
    patience: float = math.inf,
) -> Generator[str | Answer]:
    """Yield pieces of the answer's text as they come, and last the whole answer.

    Setting `cancel` ends the generator with no answer. Closing it has the same effect.
    """
    latest = time.monotonic() + patience
    degraded, started = [], False
    if llm:
        deadline = min(time.monotonic() + llm.settings.timeout, latest)
        try:
            standalone = history and follow_up.rewritten(question, history, llm, deadline, cancel)
            if cancel and cancel.is_set():
                return
            began = time.monotonic()
            results = library.search(standalone or question, top_k)
            # A slow search is not the model's fault.
            deadline = min(deadline + time.monotonic() - began, latest)
            if results.hits:
                written = written_answer(
                    question, results, llm, history, page_image, deadline, cancel
                )
                with closing(written):
                    for item in written:
                        started = True
                        yield (
                            item
                            if isinstance(item, str)
                            else replace(item, notices=results.notices)
                        )
                return
        except Unavailable as error:
            if error.part != "llm":
                raise
            late = f"it did not answer within this call's {patience:.0f} s"
            degraded.append(Degraded("llm", late if time.monotonic() >= latest else error.reason))

    def reader(is_english: bool) -> Reader | None:
        if not readers or (llm and not readers.is_on_disk(is_english)):
            return None  # a language model's outage is no reason for a download
        return readers.get(is_english, max(latest - time.monotonic(), _TO_LOAD))

    answer = Quoter(Looker(library, reader, degraded)).answer(question, history)
    yield _BROKE_OFF * started + answer.answer
    yield answer
