"""Read a whole document or section for a summary or a complete list, in parts if need be."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from eagle_rag.answer.evidence import Evidence, Source
from eagle_rag.records import Document, Hit
from eagle_rag.tools.arguments import Named, Section
from eagle_rag.tools.library import as_hit
from eagle_rag.tools.reading import chunks_of

_AT_ONCE = 4


def read_all(document: Named, section: Section = None) -> None:
    """Read all of a document or section, however long. It costs much, so use it only for a summary
    or a complete list."""


@dataclass(frozen=True, slots=True)
class Survey:
    sources: Sequence[Source]  # its text, if there was room
    notes: str  # or else what the model noted of each part
    coverage: str


def survey(
    evidence: Evidence,
    document: Document,
    section: str | None,
    room: int,
    parts: Sequence[int],
    take_notes: Callable[[Sequence[Source]], tuple[str, bool]],
) -> Survey:
    """`parts` has the room in each call that it may make. Notes say whether they are whole."""
    hits = [as_hit(document, row) for row in chunks_of(evidence.library, document, None, section)]
    what = f"{section!r} in {document.name}" if section else document.name
    total = sum(len(hit.text) for hit in hits)
    unread = " Some of the file could not be read." * (document.status == "partial")
    if total <= room:
        return Survey(evidence.again(hits), "", f"All of {what} was read.{unread}")
    pieces = list(_cut(hits, parts))
    with ThreadPoolExecutor(_AT_ONCE, "survey") as pool:
        taken = list(pool.map(take_notes, [evidence.again(piece) for piece in pieces]))
    read = [hit for piece in pieces for hit in piece]
    share = sum(len(hit.text) for hit in read) / total
    coverage = f"All of {what} was read, in {len(pieces)} parts."
    if len(read) < len(hits):
        upto = f", up to page {read[-1].page} of {hits[-1].page}" if read and read[-1].page else ""
        coverage = f"Only the first {share:.0%} of {what} was read{upto}. `llm.parts` limits that."
    if empty := sum(not notes for notes, _ in taken):
        coverage = f"Of {what}, the model took no notes on {empty} of {len(pieces)} parts."
    each = room // (len(taken) or 1)
    if any(len(notes) > each or not is_whole for notes, is_whole in taken):
        coverage += " The notes on some parts were cut short."
    return Survey([], "\n\n".join(notes[:each] for notes, _ in taken), coverage + unread)


def _cut(hits: Sequence[Hit], rooms: Sequence[int]) -> Iterator[list[Hit]]:
    at = 0
    for room in rooms:
        piece: list[Hit] = []
        while at < len(hits) and (not piece or len(hits[at].text) <= room):
            piece.append(hits[at])
            room, at = room - len(hits[at].text), at + 1
        if piece:
            yield piece
