"""Make a follow-up question fit for a search."""

import re
import threading
from collections.abc import Sequence

from eagle_rag.answer import prompt
from eagle_rag.models.protocols import LanguageModel, TooLong
from eagle_rag.records import Turn
from eagle_rag.terms import terms

_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|also|what about|how about)\b|\b(?:that|this)(?: one)?\W*$"
    r"|\b(?:(?-i:[Ii]ts?)|they|them|their|he|him|his|she|her|those|the same)\b"
    r"|[它他她]|[这那][个些]|呢\W*$|それ|その|그것|그건",
    re.I,
)
_LONGEST_TO_LEAN_BACK = 8  # terms; a longer question holds its pronoun's noun itself
_LONGEST_REWRITE = 300  # characters beyond the question; more means that the model rambled


def earlier_questions(question: str, history: Sequence[Turn]) -> str:
    """With no language model: the questions that this one leans on, if it leans on any."""
    leaned_on: list[str] = []
    for turn in reversed(history):
        if turn.role == "user" and len(leaned_on) < 3 and _leans_back(question):
            question = turn.content[:_LONGEST_REWRITE]
            leaned_on.insert(0, question)
    return " ".join(leaned_on)


def _leans_back(question: str) -> bool:
    size = len([term for term in terms(question) if term.isascii() or len(term) > 1])
    return not size or (size <= _LONGEST_TO_LEAN_BACK and bool(_REFERS_BACK.search(question)))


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
