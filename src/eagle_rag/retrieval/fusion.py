"""Score chunks from what the index found of them, their pages and their documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eagle_rag import keys
from eagle_rag.index import Index, Match, Scores, Within
from eagle_rag.terms import pairs, terms

WEIGHTS: Mapping[tuple[str, str], float] = {
    ("chunk", "words"): 0.5,
    ("page", "words"): 0.5,
    ("page", "pairs"): 0.3,
    ("page", "headings"): 0.2,
    ("document", "name"): 1.0,
    ("document", "opening"): 0.1,
}
COSINE_WEIGHT = 2.0


@dataclass(frozen=True, slots=True)
class Neighbours:
    """The nearest chunks in one vector space."""

    cosines: Scores
    weight: float


def keyword_evidence(index: Index, query: str, within: Within, depth: int) -> list[Scores]:
    stems = terms(query) or terms(query, stop_words=True)
    asked = {"pairs": pairs(stems)}
    matches = [
        Match(level, field, list(dict.fromkeys(asked.get(field, stems))), depth)
        for level, field in WEIGHTS
    ]
    return index.match(matches, within)


def fuse(evidence: Sequence[Scores], spaces: Sequence[Neighbours], unembedded: set[int]) -> Scores:
    candidates = {key for space in spaces for key in space.cosines}
    candidates |= set(evidence[0] if evidence else ())
    total = dict.fromkeys(candidates, 0.0)
    unit = {"chunk": int, "page": keys.page_key, "document": lambda k: keys.key(keys.content_of(k))}
    for ((level, _), weight), scores in zip(WEIGHTS.items(), evidence, strict=False):
        best = max(scores.values(), default=1)
        for key in candidates:
            total[key] += weight * scores.get(unit[level](key), 0) / best  # type: ignore[operator]
    for space in spaces:
        floor = min(space.cosines.values(), default=0)
        for key in candidates:
            total[key] += COSINE_WEIGHT * space.weight * space.cosines.get(key, floor)
    return total
