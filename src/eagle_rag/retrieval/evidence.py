"""Ask the index what it knows of a query: of documents first, then of their passages."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from eagle_rag import chunk_keys as keys
from eagle_rag.index import Index, Match, Scores, Within
from eagle_rag.retrieval import wording
from eagle_rag.retrieval.naming import Naming
from eagle_rag.retrieval.wording import Exact, Wording
from eagle_rag.terms import joined_stems, terms
from eagle_rag.terms.exact import wholes

T = TypeVar("T")
OwnNames = Callable[[Iterable[int]], Mapping[int, Sequence[str]]]
# The BM25 score of a word that one name in twenty has. A match that scores less says little.
TELLING = 3.0
_DOCUMENTS, _BY_FILE_NAME = 100, 6
PASSAGE_FIELDS = (("chunk", "words"), ("page", "words"), ("gram", "words"))
_FEW, _EXACT_DEPTH, _PHRASE_DEPTH = 50, 60, 300


@dataclass(frozen=True, slots=True)
class Signal:
    """The best scores of one kind, with a bound on those that were cut off."""

    scores: Scores = field(default_factory=dict)
    bound: float = 0


@dataclass(frozen=True, slots=True)
class Documents:
    """By content, how well the query matches its file names and its first words."""

    naming: Naming
    names: dict[int, float] = field(default_factory=dict)
    openings: dict[int, float] = field(default_factory=dict)
    # The contents that the query seems to mean. Each set gets a search of its own, as its best
    # passages may rank far down among the like passages of other documents.
    closer: Sequence[Sequence[int]] = ()
    query_terms: int = 1


@dataclass(frozen=True, slots=True)
class Keywords:
    """`wide` has a signal for each of PASSAGE_FIELDS, and so has each item of `closer`."""

    wide: Sequence[Signal]
    closer: Sequence[Sequence[Signal]]
    gram_count: int
    exact: Sequence[tuple[Exact, Scores]]
    quoted: Sequence[int]  # chunks that may hold a quoted phrase
    unknown_codes: Sequence[str]


def documents(
    index: Index, words: Wording, query: str, naming: Naming, within: Within, own_names: OwnNames
) -> Documents:
    asked = words.stems(query)
    matches = [
        Match("document", "name", list(dict.fromkeys(asked + joined_stems(query))), _DOCUMENTS),
        Match("document", "opening", asked, _DOCUMENTS),
    ]
    names, openings = (
        {keys.content_of(key): score for key, score in found.items()}
        for found in index.match(matches, within)
    )
    for item, shown in own_names(names).items():  # a hidden document's name must find nothing
        del names[item]
        stems = words.stems(" ".join(name.rpartition(".")[0] or name for name in shown))
        names |= {item: TELLING} if set(asked) & set(stems) else {}
    closer = [[item for item in group if group[item] > 0.5] for group in naming.groups]
    best = sorted(names, key=lambda item: (-names[item], item))[:_BY_FILE_NAME]
    if best and not closer:
        closer = [[item for item in best if names[item] > 0.6 * max(names[best[0]], TELLING)]]
    count = len(set(terms(query))) or 1
    return Documents(naming, names, openings, list(filter(None, closer)), count)


def keywords(
    index: Index, words: Wording, query: str, found: Documents, within: Within, depth: int
) -> Keywords:
    def passages(text: str, where: Within, depth: int = depth) -> list[Signal]:
        stems, grams = words.stems(text), words.grams(text)
        matches = [Match(*at, grams if at[0] == "gram" else stems, depth) for at in PASSAGE_FIELDS]
        found = index.match(matches, where)
        if len(found[0]) < _FEW:  # a heading is in no chunk's words if only headings follow it
            (headed,) = index.match([Match("chunk", "headings", stems, _FEW)], where)
            found[0] = {key: score / 2 for key, score in headed.items()} | found[0]
        return [signal(scores, depth) for scores in found]

    rest = found.naming.rest
    wide = passages(query, within, depth // 4 if found.naming.groups else depth)
    is_whole = rest == query and not any(each.bound for each in wide)
    closer = in_each(found.closer, within, lambda where: passages(rest, where), wide, is_whole)
    names, phrases = wording.exact_names(rest, query), wording.phrases(query)
    matches = [Match("chunk", "words", name.terms, _EXACT_DEPTH) for name in names]
    matches += [Match("chunk", "words", words.stems(text), _PHRASE_DEPTH) for text in phrases]
    unknown = _unknown(index, wording.codes(query), within)
    if found.naming.groups:
        within = replace(within, only=[item for some in found.closer for item in some], without=())
    scores = index.match(matches, within) if matches else []
    quoted = [key for some in scores[len(names) :] for key in some]
    exact = list(zip(names, scores, strict=False))
    return Keywords(wide, closer, len(words.grams(rest)), exact, quoted, unknown)


def _unknown(index: Index, codes: Sequence[str], within: Within) -> list[str]:
    matches = [Match("chunk", "words", wholes(code)[:1], 1) for code in codes]
    found = index.match(matches, within) if matches else []
    return [code for code, scores in zip(codes, found, strict=True) if not scores]


def signal(scores: Scores, depth: int) -> Signal:
    return Signal(scores, min(scores.values()) if len(scores) >= depth else 0)


def in_each(
    sets: Sequence[Sequence[int]],
    within: Within,
    find: Callable[[Within], T],
    wide: T,
    is_whole: bool,
) -> list[T]:
    """Search each set of contents, unless the `wide` search already has all that there is."""
    return [wide if is_whole else find(replace(within, only=only, without=())) for only in sets]
