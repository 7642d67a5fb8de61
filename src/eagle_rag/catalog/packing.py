"""A chunk's layout as JSON: which of its blocks are headings, listings and tables, and their cells.

Parsers' processes use this, so it loads nothing of the database.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

from eagle_rag.records import ChunkRow, Part, Passage, TablePiece


class _Stored(NamedTuple):
    parts: tuple[Part, ...]
    tables: tuple[TablePiece, ...]
    defines: tuple[str, ...] = ()  # format 0003 has none


_Layout = TypeAdapter(_Stored, config={"defer_build": True})


def packed(passage: Passage) -> str | None:
    """None for plain paragraphs, as most passages are."""
    is_plain = all(part.role == "text" and part.gap is None for part in passage.parts)
    if is_plain and not (passage.tables or passage.defines):
        return None
    layout = _Stored(passage.parts, passage.tables, passage.defines)
    return _Layout.dump_json(layout, exclude_defaults=True).decode()


def defined_names(row: ChunkRow) -> Sequence[str]:
    return _Layout.validate_json(row.layout)[2] if row.lines and row.layout else ()


def blocks(row: ChunkRow) -> Iterator[tuple[Part, str]]:
    parts = _Layout.validate_json(row.layout)[0] if row.layout else ()
    start = 0
    for part in parts or [Part("text", len(row.text))]:
        yield part, row.text[start : start + part.length]
        start += part.length + 2


def pieces(row: ChunkRow) -> Sequence[TablePiece]:
    return _Layout.validate_json(row.layout)[1] if row.layout else ()
