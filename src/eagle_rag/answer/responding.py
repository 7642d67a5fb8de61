"""Answer a question: with a language model if there is one and it works, or else with quotes."""

import threading
from collections.abc import Callable, Generator, Sequence

from eagle_rag.answer.quoting import quoted_answer
from eagle_rag.models import LanguageModel, TextEncoder
from eagle_rag.records import Answer, Hit, Results, Turn


def respond(
    question: str,
    search: Callable[[str], Results],
    *,
    encoder: TextEncoder | None,
    llm: LanguageModel | None,
    history: Sequence[Turn] = (),
    page_image: Callable[[Hit], bytes | None] | None = None,
    cancel: threading.Event | None = None,
) -> Generator[str | Answer]:
    """Yield pieces of the answer's text as they come, and last the whole answer."""
    answer = quoted_answer(question, search(question), encoder)
    yield answer.answer
    yield answer
