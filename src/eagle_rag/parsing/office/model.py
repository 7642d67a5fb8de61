"""Turn anydoc's model of a document into blocks."""

import re
from collections.abc import Iterable, Iterator
from typing import cast

import anydoc

from eagle_rag.errors import BadFile
from eagle_rag.parsing import refusals, tables
from eagle_rag.parsing.blocks import Block

_FILE_NAME = re.compile(r".*\.\w{3,4}|\w+ ?\d*", re.DOTALL)  # as a picture's text, it tells nothing


def load(data: bytes, format: str) -> anydoc.Document:
    try:
        return anydoc.to_document(data, cast(anydoc.Format, format))
    except anydoc.EncryptedError:
        raise refusals.locked() from None
    except anydoc.UnsupportedError:
        raise refusals.unsupported(f"an early or unusual kind of {format} file") from None
    except anydoc.ResourceLimitError as error:
        raise BadFile(
            "too_large", f"The file is too large or too intricate ({error.limit}). Split it."
        ) from None


def blocks_in(document: anydoc.Document) -> Iterator[Block]:
    yield from _blocks(document.blocks)
    notes = [block for note in document.notes for block in _blocks(note.blocks)]
    yield from apart("Notes", notes)


def apart(title: str, blocks: list[Block]) -> list[Block]:
    """Put blocks under a heading of their own, so that they do not join the last section."""
    return (
        [Block(title, "heading", level=1), *blocks] if any(b.text or b.rows for b in blocks) else []
    )


def pictures_in(document: anydoc.Document) -> Iterator[Block | anydoc.Asset]:
    """Give the headings and the pictures, in reading order."""
    assets = document.assets
    for block in _nested(document.blocks):
        if block.kind == "heading":
            yield from _blocks([block])
        for inline in block.content or ():
            for each in (inline, *(inline.content or ())):
                if each.source and each.source.asset_id is not None:
                    yield assets[each.source.asset_id]


def _nested(blocks: Iterable[anydoc.Block]) -> Iterator[anydoc.Block]:
    for block in blocks:
        yield block
        yield from _nested(block.blocks or ())
        for item in block.list.items if block.list else ():
            yield from _nested(item.blocks)
        for row in block.table.grid if block.table else ():
            yield from _nested(inner for slot in row if slot.cell for inner in slot.cell.blocks)


def _blocks(blocks: Iterable[anydoc.Block]) -> Iterator[Block]:
    for block in blocks:
        match block.kind:
            case "heading":
                yield Block(_plain(block.content or ()), "heading", level=block.level or 1)
            case "paragraph":
                yield Block(_plain(block.content or ()))
            case "list" if block.list:
                yield from _items(block.list)
            case "table" if block.table:
                yield from _table(block.table)
            case "code_block" | "math":
                yield Block(block.text or "", "code")
            case _:
                yield from _blocks(block.blocks or ())


def _items(listing: anydoc.List) -> Iterator[Block]:
    for number, item in enumerate(listing.items, listing.start):
        marker = item.marker_label or _marker(listing.marker, number)
        for block in _blocks(item.blocks):
            if marker and block.text.strip():
                block.text, marker = f"{marker} {block.text.strip()}", ""
            yield block


def _marker(style: str, number: int) -> str:
    if style == "bullet":
        return "•"
    label = str(number)
    if style.endswith("alpha") and 0 < number <= 26:
        label = chr(ord("a") + number - 1)
    elif style.endswith("roman") and 0 < number < 40:
        units = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
        label = "x" * (number // 10) + units[number % 10]
    return f"{label.upper() if style.startswith('upper') else label}."


def _table(table: anydoc.Table) -> Iterator[Block]:
    grid = [[slot.cell for slot in row] for row in table.grid]
    if table.kind == "layout" or all(len(row) == 1 for row in grid):
        yield from _blocks(block for row in grid for cell in row if cell for block in cell.blocks)
        return
    rows = [[_flat(cell) if cell else "" for cell in row] for row in grid]
    for top, row in enumerate(grid):
        for left, cell in enumerate(row):
            if cell and cell.row_span * cell.col_span > 1:
                tables.merge(rows, top, left, top + cell.row_span - 1, left + cell.col_span - 1)
    yield from tables.blocks_of(rows)


def _flat(cell: anydoc.Cell) -> str:
    parts = []
    for block in _blocks(cell.blocks):
        rows = (", ".join(filter(None, row)) for row in (block.header, *block.rows))
        parts.append(block.text.removeprefix("• ").strip() or "; ".join(filter(None, rows)))
    return " ".join(filter(None, parts))


def _plain(inlines: Iterable[anydoc.Inline]) -> str:
    parts = []
    for inline in inlines:
        match inline.kind:
            case "text" | "math":
                parts.append(inline.text or "")
            case "link":
                parts.append(_plain(inline.content or ()))
            case "line_break":
                parts.append("\n")
            case "checkbox":
                parts.append("☒ " if inline.checked else "☐ ")
            case "image" if inline.alt and not _FILE_NAME.fullmatch(inline.alt):
                parts.append(f" {inline.alt} ")
    return "".join(parts)
