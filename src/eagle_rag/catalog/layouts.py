"""Put tables together from the pieces that chunks hold, and find a chunk's neighbours."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import packing
from eagle_rag.db.schema import chunks
from eagle_rag.db.sql import columns
from eagle_rag.records import ChunkRow, Table, TableRow

_ROWS = sa.select(*columns(chunks, ChunkRow))
_SIDES = [
    _ROWS.where(chunks.c.key.between(sa.bindparam(low), sa.bindparam(high)))
    .order_by(order)
    .limit(sa.bindparam("reach"))
    for low, high, order in (("first", "key", chunks.c.key.desc()), ("key", "last", chunks.c.key))
]


@dataclass(slots=True)
class Found:
    """A table, and everywhere that it lies."""

    table: Table
    pages: set[int | None]
    chunk_ids: set[str]


def tables(rows: Iterable[ChunkRow], wanted: range) -> Iterator[Found]:
    """Join the pieces in a content's chunks. Each table keeps only its `wanted` rows."""
    found, kept, count = None, list[TableRow](), 0
    for row in rows:
        for piece in packing.pieces(row):
            if not (found and piece.continues):
                if found:
                    yield found
                kept, count = [], 0
                start = Table(piece.caption, row.section, row.page, piece.header, kept, 0)
                found = Found(start, set(), set())
            for number in range(len(piece.rows))[max(wanted.start - count, 0) :]:
                if count + number >= wanted.stop:
                    break
                boxes = (piece.box(number, column) for column in range(len(piece.column_boxes)))
                cells = piece.rows[number]
                kept.append(TableRow(cells, row.page, list(filter(None, boxes)), str(row.key)))
            count += len(piece.rows)
            found.table = replace(found.table, total_rows=count)
            found.pages.add(row.page)
            found.chunk_ids.add(str(row.key))
    if found:
        yield found


def near(conn: sa.Connection, key: int, reach: int) -> list[ChunkRow]:
    """A chunk and those on either side of it, in order."""
    first, last = keys.span(keys.content_of(key))
    bounds = {"key": key, "first": first, "last": last, "reach": reach + 1}
    rows = {row[0]: ChunkRow(*row) for side in _SIDES for row in conn.execute(side, bounds)}
    return [rows[each] for each in sorted(rows) if rows[each].kind != "picture"]


def around(nearby: Mapping[str, Sequence[ChunkRow]]) -> Iterator[Found]:
    """The tables that reach into these chunks, as far as their neighbours hold them."""
    stretches: list[dict[int, ChunkRow]] = []
    for rows in nearby.values():
        own = {row.key: row for row in rows}
        touching = [each for each in stretches if not own.keys().isdisjoint(each)]
        stretches = [each for each in stretches if own.keys().isdisjoint(each)]
        stretches.append(own | {key: row for each in touching for key, row in each.items()})
    for stretch in stretches:
        found = tables(map(stretch.__getitem__, sorted(stretch)), range(sys.maxsize))
        yield from (each for each in found if not each.chunk_ids.isdisjoint(nearby))
