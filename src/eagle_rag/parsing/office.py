"""Word, PowerPoint, OpenDocument, RTF and EPUB, through anydoc's model of a document."""

from collections.abc import Iterable, Iterator
from typing import cast

import anydoc

from eagle_rag.parsing import refusals
from eagle_rag.parsing.blocks import Block, Content


def read(data: bytes, format: str) -> Content:
    try:
        document = anydoc.to_document(data, cast(anydoc.Format, format))
    except anydoc.EncryptedError:
        raise refusals.locked() from None
    return Content(
        list(_blocks([*document.blocks, *(b for n in document.notes for b in n.blocks)]))
    )


def _blocks(blocks: Iterable[anydoc.Block]) -> Iterator[Block]:
    for block in blocks:
        if block.kind == "heading":
            yield Block(_plain(block.content or ()), "heading", level=block.level or 1)
        elif block.kind == "paragraph":
            yield Block(_plain(block.content or ()))
        elif block.list:
            for item in block.list.items:
                yield from _blocks(item.blocks)
        elif block.table:
            rows = [
                [" ".join(b.text for b in _blocks(s.cell.blocks)) if s.cell else "" for s in row]
                for row in block.table.grid
            ]
            yield Block(kind="table", header=rows[0], rows=rows[1:])
        else:
            yield from _blocks(block.blocks or ())


def _plain(inlines: Iterable[anydoc.Inline]) -> str:
    return "".join(each.text or _plain(each.content or ()) for each in inlines)
