"""Choose what a language model is told of the conversation so far."""

import re
from collections.abc import Sequence

from eagle_rag.answer.checking import UNSUPPORTED
from eagle_rag.records import Turn
from eagle_rag.terms import terms
from eagle_rag.tools.library import Library

_TURNS, _TURN_CHARACTERS, _HITS = 6, 1500, 8
_KNOWN = 0.6  # of a sentence's terms
_SENTENCE = re.compile(r"(?<=[.!?。])\s+|\n+")
LEFT_OUT = "(This answer is left out.)"


def recent(history: Sequence[Turn], library: Library) -> list[Turn]:
    turns: list[Turn] = []
    for turn in history[-_TURNS:]:
        text = turn.content[:_TURN_CHARACTERS]
        if turn.role == "user":
            turns.append(Turn("user", text))
        elif turns:  # many chat templates refuse any other start
            turns.append(Turn("assistant", _in_scope(text, turns[-1].content, library) or LEFT_OUT))
    return turns


def _in_scope(answer: str, question: str, library: Library) -> str:
    """Those of its sentences that the documents in scope still bear out.

    A history does not say where its answers came from, and a chat client could not tell us.
    """
    answer = re.sub(r" ?\[\d+\]", "", answer)
    if not terms(answer):
        return answer
    hits = library.search(f"{question} {answer}", _HITS).hits
    for hit in hits:
        library.note(hit, hit.section, hit.text)
    known = set(
        terms(" ".join(f"{hit.name} {hit.subject} {hit.section} {hit.text}" for hit in hits))
    )

    def is_borne_out(sentence: str) -> bool:
        own = set(terms(sentence)) - set(terms(question))
        has_its_figures = known.issuperset(term for term in own if term[0].isdigit())
        return has_its_figures and len(own & known) >= _KNOWN * len(own)

    return (
        " ".join(filter(is_borne_out, _SENTENCE.split(answer))) if UNSUPPORTED not in answer else ""
    )
