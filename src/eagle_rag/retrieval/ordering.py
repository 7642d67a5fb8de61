"""Orders that go beyond scores: quoted phrases first, a share for each name, the newest first."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TypeVar

from eagle_rag import chunk_keys as keys
from eagle_rag.records import Hit, Order
from eagle_rag.terms import is_unspaced, words

T = TypeVar("T")
Groups = Sequence[Mapping[int, float]]
_GOOD = 0.6  # of the best score


def final(hits: list[Hit], groups: Groups, phrases: Sequence[str], order: Order) -> list[Hit]:
    """Callers may sort by score, so each place keeps the score that it had."""
    scores = sorted((hit.score for hit in hits), reverse=True)
    hits = by_turns(hits, groups, lambda hit: keys.content_of(int(hit.chunk_id)))
    if order == "newest":  # among the good hits only, as vectors find something in every document
        good = sum(score >= _GOOD * scores[0] for score in scores)
        hits[:good] = sorted(hits[:good], key=lambda hit: hit.date or "", reverse=True)
    if phrases:
        hits.sort(key=lambda hit: -phrases_held(phrases, hit))
    pairs = zip(hits, scores, strict=True)
    return [hit if hit.score == score else replace(hit, score=score) for hit, score in pairs]


def by_turns(items: Sequence[T], groups: Groups, content: Callable[[T], int]) -> list[T]:
    """Deal out the places of the named documents' items to each name in turn.

    While they last, no two items of other documents come in a row.
    """
    if not groups:
        return list(items)
    queues: dict[int, list[T]] = {}
    places, strangers = [], set()
    for place, item in enumerate(items):
        fit, number = max((group.get(content(item), 0), n) for n, group in enumerate(groups))
        if fit > 0.5:
            queues.setdefault(number, []).append(item)
            places.append(place)
        elif not fit:
            strangers.add(place)
    dealt = (item for turn in zip_longest(*queues.values()) for item in turn if item is not None)
    ordered = list(items)
    for place, item in zip(places, dealt, strict=True):
        ordered[place] = item
    named, shown = deque(places), dict[int, None]()
    for place in range(len(items)):
        while named and named[0] in shown:
            named.popleft()
        if named and place in strangers and next(reversed(shown), None) in strangers:
            shown[named.popleft()] = None
        shown.setdefault(place)
    return [ordered[place] for place in shown]


def phrases_held(phrases: Sequence[str], hit: Hit) -> int:
    """Word for word, whatever their case, spacing and punctuation."""
    text = f" {' '.join(words(hit.text))} "
    spaced = (" ".join(words(phrase)) for phrase in phrases)
    return sum((each if is_unspaced(each) else f" {each} ") in text for each in spaced)
