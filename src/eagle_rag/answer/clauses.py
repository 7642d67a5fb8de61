"""Some questions want a whole part of a document: a clause by its number, a list by its heading."""

from collections.abc import Sequence
from itertools import takewhile

from eagle_rag.answer.asked import Asked
from eagle_rag.answer.findings import Finding
from eagle_rag.records import Hit
from eagle_rag.terms import clauses, words

_OTHER_WORDS = 2  # as "clause" and "say"
_LONGEST, _HEADING = 1200, 100  # characters
_SECTIONS = 8  # hits


def find(asked: Asked, hits: Sequence[Hit]) -> Finding | None:
    """None too if several documents have such a clause, and it names none of them."""
    if len(numbers := clauses.cited(asked.topic)) != 1:
        return None
    found: dict[str, Finding] = {}
    named = set()
    for hit in hits:
        in_name = {term for term in asked.held_by(f"{hit.name} {hit.title}") if term.isalpha()}
        is_under = numbers[0] in clauses.headed(hit.section.rpartition(" > ")[2])
        text = hit.text if is_under else clauses.text_of(numbers[0], hit.text)
        if text and sum(map(str.isalpha, asked.terms - in_name)) <= _OTHER_WORDS:
            found.setdefault(hit.document_id, _whole(hit, text))
            named |= {hit.document_id} if in_name else set()
    meant = named or found.keys()
    return found[next(iter(meant))] if len(meant) == 1 else None


def section(asked: Asked, hits: Sequence[Hit], is_list: bool) -> Finding | None:
    """What follows the same question in a FAQ or, for a list, a heading that it names."""
    for hit in hits[:_SECTIONS]:
        heading, paragraphs = hit.section.rpartition(" > ")[2], hit.text.split("\n\n")
        paragraphs = paragraphs if heading in paragraphs else [heading, *paragraphs]
        for at, paragraph in enumerate(paragraphs):
            own = asked.terms_of(paragraph) if _is_heading(paragraph) else frozenset()
            is_same = paragraph.endswith("?") and _plain(paragraph) == _plain(asked.text)
            is_named = is_list and own <= asked.terms and len(asked.terms - own) <= _OTHER_WORDS
            body = "\n\n".join(takewhile(lambda each: not _is_heading(each), paragraphs[at + 1 :]))
            if own and body and (is_same or is_named):
                return _whole(hit, body)
    return None


def _is_heading(paragraph: str) -> bool:
    is_short = len(paragraph) < _HEADING and "\n" not in paragraph
    return is_short and paragraph[:1].isupper() and paragraph[-1] not in ".!:;,"


def _plain(question: str) -> list[str]:
    return [
        word for word in words(question) if word not in ("i", "you", "my", "your", "a", "an", "the")
    ]


def _whole(hit: Hit, text: str) -> Finding:
    quote = text if len(text) <= _LONGEST else text[:_LONGEST].rpartition(" ")[0]
    return Finding(
        "certain", hit, quote, quote + " …" * (quote != text) + "\n" * text.endswith("|")
    )
