"""Name the source of each quote."""

import re
from collections.abc import Sequence

from eagle_rag.records import Answer, Box, Citation, Hit, Lines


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
        boxes=_boxes_of(quote, hit),
        chunk_id=hit.chunk_id,
        lines=_lines_of(quote, hit),
        url=hit.url,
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


def place(at: Hit | Citation) -> str:
    """What follows a file's name: its page or its lines."""
    if at.lines:
        first, last = at.lines
        return f", line {first}" if first == last else f", lines {first}-{last}"
    return f", page {at.page}" if at.page else ""


def workings(answer: Answer) -> list[str]:
    """The calculations and queries behind it."""
    done = [step for step in answer.steps if not step.failed]
    sums = [f"{s.arguments['expression']} = {s.result}" for s in done if s.tool == "calculate"]
    return sums + [f"{s.arguments['sql']} ({s.result})" for s in done if s.tool == "query_tables"]


def _boxes_of(quote: str, hit: Hit) -> Sequence[Box]:
    """Narrow to the quoted paragraphs, where each paragraph has one box."""
    paragraphs = [" ".join(paragraph.split()) for paragraph in hit.text.split("\n\n")]
    lines = [" ".join(line.split()).strip(" …") for line in quote.splitlines() if line.strip()]
    if len(paragraphs) != len(hit.boxes):
        return hit.boxes
    pairs = zip(paragraphs, hit.boxes, strict=True)
    return [box for text, box in pairs if any(q in text or text in q for q in lines)] or hit.boxes


def _lines_of(quote: str, hit: Hit) -> Lines | None:
    quote = quote.strip()
    if not (hit.lines and quote and quote in hit.text):
        return hit.lines
    first = hit.lines[0] + hit.text.count("\n", 0, hit.text.index(quote))
    return first, first + quote.count("\n")


def _path(hit: Hit) -> list[str]:
    return re.split(r"[/\\]", hit.source)
