"""Name the source of each quote."""

import re
from collections.abc import Sequence

from eagle_rag.records import Citation, Hit


def cite(number: int, hit: Hit, quote: str, among: Sequence[Hit]) -> Citation:
    return Citation(
        number=number,
        label=label(hit, among),
        quote=quote,
        document_id=hit.document_id,
        name=hit.name,
        source=hit.source,
        page=hit.page,
        section=hit.section,
        boxes=hit.boxes,
        chunk_id=hit.chunk_id,
    )


def label(hit: Hit, among: Sequence[Hit]) -> str:
    """Give the file's name, with as much of its source as tells it from its namesakes."""
    namesakes = [h for h in among if h.name == hit.name and h.document_id != hit.document_id]
    if not namesakes:
        return hit.name
    path, others = _path(hit), [_path(other) for other in namesakes]
    for depth in range(1, len(path) + 1):
        if all(other[-depth:] != path[-depth:] for other in others):
            tail = "/".join(path[-depth:])
            return tail if path[-1] == hit.name else f"{hit.name} ({tail})"
    elsewhere = all(other.kb_name != hit.kb_name for other in namesakes)
    return f"{hit.name} ({hit.kb_name if elsewhere else hit.source})"


def _path(hit: Hit) -> list[str]:
    return re.split(r"[/\\]", hit.source)
