"""What a query asks of the keyword index: its stems, its exact names and its quoted phrases."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from eagle_rag.catalog.bases import Base
from eagle_rag.terms import (
    STOP_WORDS,
    VERSION,
    as_bare,
    clauses,
    exact,
    grams,
    spaced,
    terms,
    words,
)
from eagle_rag.terms.languages import COMPOUNDING, ENGLISH

_QUOTED = re.compile(r'(?:(?<![0-9A-Za-z])"|[“„«「])([^"“”„«»「」]+)["”“»」]')
_MOST_EXACT, _WORTH_A_LOOK = 4, 0.004
_IN_SERIES = 0.5  # what 7.2.1 is worth to a query for 7.2


@dataclass(frozen=True, slots=True)
class Exact:
    """Terms that a passage must have letter by letter, and the share of the query that they are."""

    terms: Sequence[str]
    share: float
    defines: bool = False


@dataclass(frozen=True, slots=True)
class Wording:
    """A query's language cannot be told from its few words, so it gets those of the documents."""

    languages: Sequence[str]
    has_old_terms: bool

    @classmethod
    def of(cls, found: Sequence[Base]) -> "Wording":
        is_old = any(base.terms_version < VERSION for base in found)
        languages = {name for base in found for name in base.languages}
        return cls(sorted(languages | {ENGLISH} if is_old or not languages else languages), is_old)

    @property
    def has_compounds(self) -> bool:
        return not COMPOUNDING.isdisjoint(self.languages)

    def stems(self, text: str) -> list[str]:
        found = [term for language in self.languages for term in terms(text, language)]
        found += [term for token in tokens(text) for term in exact.as_initials(token)]
        if self.has_old_terms or list(self.languages) != [ENGLISH]:
            # A stemmer may cut a bare form, and an older index has stems only in English.
            plain = (word for word in words(text) if word.isalpha() and word not in STOP_WORDS)
            found += (as_bare(word) or word for word in plain)
        return _once(found or terms(text, stop_words=True))

    def grams(self, text: str) -> list[str]:
        return _once(grams(" ".join(tokens(text)))) if self.has_compounds else []


def tokens(text: str) -> list[str]:
    """What stands between its spaces, but for stop words. In capitals, one is a name."""
    shouts = text.isupper() and len(text.split()) > 2
    found = [token.strip("\"'“”‘’„«»()[]{},.;:!?，。？！、：（）") for token in text.split()]
    return [
        token
        for token in found
        if not STOP_WORDS.issuperset(words(token))
        or (len(token) > 1 and token.isalpha() and token.isupper() and not shouts)
    ]


def exact_names(text: str, query: str) -> list[Exact]:
    """Those of a part of the query. They decide where they are all of it, and else only help."""
    count = len(set(tokens(query)))
    wholes = {token: exact.wholes(token) for token in tokens(text)}
    part = sum(map(bool, wholes.values())) / (count or 1)
    cited = 2 / max(len(wholes), 2)  # the number and its label
    found = [
        Exact(exact.definitions(name)[:1], worth * cited, defines=True)
        for number in clauses.cited(text)
        for name, worth in ((number, 1), (f"{number}.", _IN_SERIES))
    ]
    for token, own in wholes.items():
        share = part**2 if exact.as_initials(token) else part  # they may be written out instead
        defined = exact.definitions(token)
        for whole in own:
            # Among very many uses, the definition must not be the one that is cut off.
            also = [term for term in defined if term[1:] == whole[1:]]
            found.append(Exact([whole, *also], share / len(own) / count))
            if whole[1:].replace(".", "").isdigit():
                found.append(Exact([f"{whole}."], _IN_SERIES * share / len(own) / count))
        if own or count == 1:
            found.append(Exact(defined, share / count if own else 1, defines=True))
    return [name for name in found if name.share >= _WORTH_A_LOOK][: 3 * _MOST_EXACT]


def codes(text: str) -> list[str]:
    return _once(filter(exact.is_code, tokens(spaced(text))))[:_MOST_EXACT]


def phrases(text: str) -> list[str]:
    return [phrase for phrase in _QUOTED.findall(text) if words(phrase)][:_MOST_EXACT]


def _once(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
