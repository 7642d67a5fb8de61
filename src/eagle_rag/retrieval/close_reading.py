"""Score the best hits again by what only their text shows: rows, word order and boilerplate."""

import re
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

from eagle_rag import chunk_keys as keys
from eagle_rag.records import Hit
from eagle_rag.retrieval.fusion import SUBJECT
from eagle_rag.retrieval.naming import Naming
from eagle_rag.retrieval.spotting import Spotter, content_words
from eagle_rag.terms import exact, terms

HITS = 30
# The shares by which a score may rise or fall.
_PAIRS, _HEADING, _ROW, _FIGURES, _BOILERPLATE = 0.4, 0.1, 0.5, 0.3, 0.3
_MENTION, _NO_SUBJECT = 0.35, 0.65  # of the lift of a document that is named
_EQUAL = 0.85  # of the best score
_FULL_TABLE = 12  # rows
_LABEL = re.compile(r"\n\| ([^|\n]{2,120}) \|[^\n\d]*\d")  # of a row that has a figure
_LAST_NUMBER = re.compile(r"[ .](\d{1,3})(?: \|)?$", re.M)
_FOOTER = 80  # characters


def with_mentions(naming: Naming, spotter: Spotter, hits: list[Hit]) -> list[Hit]:
    """A note with no subject may be about the one that is named, and is if it says so.

    Notes that fit equally well share their lift, as none of them is the one that is meant.
    """
    names = [name.text for name in naming.names if name.document_ids]
    others = [hit for hit in hits if not naming.fit(keys.content_of(int(hit.chunk_id)))]
    best = max((hit.score for hit in others), default=0)
    crowd = len({hit.document_id for hit in others if hit.score >= _EQUAL * best}) or 1
    lifted = []
    for hit in hits:
        if not naming.fit(keys.content_of(int(hit.chunk_id))):
            mentions = any(spotter.has_all(hit, name) for name in names)
            fit = (_MENTION * mentions + _NO_SUBJECT * (hit.subject is None)) / crowd**0.5
            lifted.append(replace(hit, score=round(hit.score + SUBJECT * fit * abs(hit.score), 4)))
        else:
            lifted.append(hit)
    return sorted(lifted, key=lambda hit: -hit.score)


def rescored(query: str, spotter: Spotter, hits: list[Hit]) -> list[Hit]:
    """An index of word pairs ranked about the same, but cost more than all other indexing."""
    pairs = set(pairwise(content_words(query)))
    if not (wanted := {term for term in terms(query) if not term.isdigit()}):
        return hits
    capitals = {term for token in query.split() for term in exact.as_initials(token)}
    likeness = cache(partial(_likeness, wanted, capitals))  # tables repeat their labels
    lifted = []
    for hit in hits[:HITS]:
        heading = set(terms(hit.section.rpartition(" > ")[2]))
        lift = _HEADING * len(heading & wanted) / (len(heading) or 1)
        lift += _PAIRS * spotter.pairs_in_order(hit, pairs) / (len(pairs) or 1)
        labels = _LABEL.findall(hit.text)
        if best := max(map(likeness, labels), default=0):
            lift += _ROW * best + _FIGURES * min(len(labels) / _FULL_TABLE, 1)
        lift -= _BOILERPLATE * _is_boilerplate(hit)
        lifted.append(replace(hit, score=round(hit.score + lift * abs(hit.score), 4)))
    return sorted(lifted + hits[HITS:], key=lambda hit: -hit.score)


def _likeness(wanted: set[str], capitals: set[str], label: str) -> float:
    """A row's label must say little more than the query, which may say much else."""
    if capitals and not capitals.isdisjoint(exact.initials(f"\n| {label} |")):
        return float(len(wanted) ** -0.5)
    own = set(terms(label))
    shared = len(wanted & own)
    return float(shared and shared / len(own) * (shared / len(wanted)) ** 0.5)


def _is_boilerplate(hit: Hit) -> bool:
    """A page's foot, or lines that end in rising page numbers."""
    if hit.page and hit.boxes and len(hit.text) < _FOOTER:
        return min(box[1] for box in hit.boxes) > 0.85 and hit.kind == "text"
    lines = hit.text.count("\n")
    if hit.kind == "code" or lines < 5 or hit.text.count("|") > 4 * lines + 4:
        return False
    numbers = list(map(int, _LAST_NUMBER.findall(hit.text)))
    rising = sum(a <= b for a, b in pairwise(numbers))
    return rising >= max(5, 0.85 * (len(numbers) - 1)) and numbers[-1] > numbers[0]
