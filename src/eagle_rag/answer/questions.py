"""Tell what a question is about from the words that merely frame it."""

import re
from dataclasses import dataclass

from eagle_rag.terms import is_unspaced, terms

_FRAME = re.compile(
    r"\b(?:how (?:many|much|long|often|old)|according to|tell me|mentioned|describe|explain|name of"
    r"|th(?:e|is|ese) (?:document|file|report|presentation|slide)s?|(?:first|last) page|page \d+)\b"
    r"|^\W*(?:list|name|give)\b"
    r"|为什么|什么样?|哪[里儿些个一几]?|怎[么样]+|如何|多[少久]|请问|[谁吗呢呀的是了在有]",
    re.I,
)
_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+")
_WANTS_A_FIGURE = re.compile(
    r"\b(?:how (?:many|much|long|old|big|far|fast|soon)|^when|(?:what|which) (?:year|date|time)"
    r"|percent(?:age)?|number)\b|多[少久]|几|何时|什么时[候间]|哪一?年",
    re.I,
)
_WANTS_A_PRICE = re.compile(r"\b(?:costs?|fare|fee|price)\b|\bhow much (?:is|are|.*\bpay)\b", re.I)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    terms: frozenset[str]
    names: frozenset[str]  # the terms of its capitalised words
    wants_a_figure: bool
    wants_a_price: bool

    def coverage(self, held: frozenset[str]) -> float:
        """The share of the question that some of its terms make up."""
        words = {term for term in self.terms if not _is_pair(term)}
        # A lone Chinese character matches by chance, so it counts only within a pair.
        by_chance = {character for term in self.terms if _is_pair(term) for character in term}
        in_pairs = {character for term in held if _is_pair(term) for character in term}
        return len(words & (held - by_chance | in_pairs)) / len(words)


def _is_pair(term: str) -> bool:
    return len(term) == 2 and is_unspaced(term)


def understand(asked: str) -> Question:
    # What follows the last question mark says how to answer, not what.
    head, mark, _ = asked.replace("？", "?").rpartition("?")
    text = head + mark if len(terms(head)) > 1 else asked
    subject = frozenset(terms(_FRAME.sub(" ", text)) or terms(text))
    names = subject.intersection(terms(" ".join(_NAME.findall(text))))
    figure, price = (bool(wants.search(text)) for wants in (_WANTS_A_FIGURE, _WANTS_A_PRICE))
    return Question(text, subject, names, figure, price)
