"""A query may say where to look: "the chart on page 9", "slide 12"."""

import re

from eagle_rag import chunk_keys as keys
from eagle_rag.index import Scores

_PAGE = re.compile(
    r"(?i)\b(?:pages?|slides?|pp?\.) ?(\d{1,4})(?: ?(?:[-–]|to) ?(\d{1,4}))?\b(?![.,]\d)"
)
_MOST = 5


def named(query: str) -> list[int]:
    spans = (range(int(first), int(last or first) + 1) for first, last in _PAGE.findall(query))
    return [page for span in spans for page in span[:_MOST]][:_MOST]


def lifted(scores: Scores, query: str) -> Scores:
    """Those pages go first in the document that fits best, even if they share no word with it."""
    if not (scores and (pages := named(query))):
        return scores
    best = max(scores, key=scores.__getitem__)
    content_id = keys.content_of(best)
    starts = {keys.key(content_id, page, layer) for page in pages for layer in keys.Layer}
    theirs = starts.union(key for key in scores if keys.page_key(key) in starts)
    return scores | {key: scores.get(key, 0) + 1.5 * abs(scores[best]) for key in theirs}
