"""Make a follow-up question fit for a search."""

import threading
from collections.abc import Sequence

from eagle_rag.answer import prompt
from eagle_rag.models.protocols import LanguageModel, TooLong
from eagle_rag.records import Turn
from eagle_rag.terms import terms

_LONGEST_REWRITE = 300  # characters beyond the question; more means that the model rambled


def rewritten(
    question: str,
    history: Sequence[Turn],
    llm: LanguageModel,
    deadline: float,
    cancel: threading.Event | None,
) -> str | None:
    """The model's standalone form of the question, or None if what it wrote is not one."""
    pieces, text = llm.stream(prompt.rewriting(question, history), deadline, cancel), ""
    try:
        for piece in pieces:
            text += piece if isinstance(piece, str) else ""
            if len(text) > len(question) + _LONGEST_REWRITE:
                return None
    except TooLong:
        return None
    finally:
        pieces.close()
    asked = set(terms(question))
    on_topic = terms(text) and (not asked or asked & set(terms(text)))
    return text.strip() if on_topic else None
