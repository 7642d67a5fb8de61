"""Some questions want a whole part of a document: a clause by its number, a list by its heading."""

from collections.abc import Sequence

from eagle_rag.answer.asked import Asked
from eagle_rag.answer.findings import Finding
from eagle_rag.records import Hit
from eagle_rag.terms import clauses

_OTHER_WORDS = 2  # as "clause" and "say"
_LONGEST = 1200  # characters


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


def section(asked: Asked, hits: Sequence[Hit]) -> Finding | None:
    """The passage under a heading that the question has whole."""
    for hit in hits[:5]:
        heading = asked.terms_of(hit.section.rpartition(" > ")[2])
        if heading and heading <= asked.terms and len(asked.terms - heading) <= _OTHER_WORDS:
            return _whole(hit, hit.text)
    return None


def _whole(hit: Hit, text: str) -> Finding:
    quote = text if len(text) <= _LONGEST else text[:_LONGEST].rpartition(" ")[0]
    return Finding(
        "certain", hit, quote, quote + " …" * (quote != text) + "\n" * text.endswith("|")
    )
