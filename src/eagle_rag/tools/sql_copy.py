"""Copy some of a document's tables into a database of their own, and let SQL only read it."""

import re
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from eagle_rag.catalog import layouts
from eagle_rag.catalog.documents import Text
from eagle_rag.errors import BadRequest
from eagle_rag.records import ChunkRow
from eagle_rag.tools import sheets

SECONDS, MOST_ROWS, _MOST_CELLS = 5, 200, 10_000_000
_LONGEST_VALUE = 32_000  # bytes
_TYPES = {"number": "NUMERIC", "date": "TEXT", "text": "TEXT COLLATE NOCASE"}
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


class Place(NamedTuple):
    page: int | None
    section: str
    chunk_id: str


@dataclass(frozen=True, slots=True)
class Copy:
    database: bytes
    columns: Mapping[str, Sequence[str]]  # by table
    notes: Sequence[str]
    rows: int
    first: Place | None  # where the first of its tables begins

    def __len__(self) -> int:
        return len(self.database)


def named(chunks: Iterable[ChunkRow], rows: int) -> Iterator[tuple[str, layouts.Found]]:
    """Each table with its name in SQL, and so many of its rows."""
    found = layouts.tables(chunks, range(rows))
    return ((f"t{number}", each) for number, each in enumerate(found, 1))


def load(names: Sequence[str], read: Text) -> Copy:
    starts = (each.table for _, each in named(read(), 1))
    if sum(it.total_rows * len(it.rows[0].cells) for it in starts if it.rows) > _MOST_CELLS:
        raise BadRequest(f"A query may read a document of at most {_MOST_CELLS:,} cells.")
    found = {name: each for name, each in named(read(), sys.maxsize) if name in names}
    made = {name: sheets.of(found[name].table) for name in names if name in found}
    if not made:
        return Copy(b"", {}, (), 0, None)
    with closing(sqlite3.connect(":memory:")) as db:
        for name, sheet in made.items():
            columns = ", ".join(f'"{own}" {_TYPES[it.kind]}' for own, it in sheet.columns.items())
            db.execute(f"CREATE TABLE {name} ({columns})")
            db.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * len(sheet.columns))})", sheet.rows()
            )
        db.commit()
        database = db.serialize()
    first = found[next(iter(made))]
    return Copy(
        database,
        {name: list(sheet.columns) for name, sheet in made.items()},
        [note for sheet in made.values() for note in sheet.notes],
        sum(len(sheet.kept) for sheet in made.values()),
        Place(first.table.page, first.table.section, min(first.chunk_ids, key=int)),
    )


def run(copy: Copy, sql: str) -> tuple[list[str], list[list[Any]]]:
    """The header, and at most one row more than `MOST_ROWS`."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(copy.database)
        db.execute("SELECT count(*) FROM sqlite_schema")  # a wide table's is over the limit
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        db.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY
        )
        deadline = time.monotonic() + SECONDS
        db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            _check_names(sql, copy.columns)
            cursor = db.execute(sql)
            rows = [[_plain(cell) for cell in row] for row in cursor.fetchmany(MOST_ROWS + 1)]
        except (sqlite3.Error, ValueError) as error:
            if time.monotonic() > deadline:
                raise BadRequest(f"The query was stopped after {SECONDS} s.") from None
            known = "; ".join(f"{name}({', '.join(own)})" for name, own in copy.columns.items())
            raise BadRequest(f"The query failed: {error}. It may only read {known}.") from None
        return [column[0] for column in cursor.description or ()], rows


def _check_names(sql: str, columns: Mapping[str, Sequence[str]]) -> None:
    """SQLite takes an unknown name in double quotes for text, and would add it up as 0."""
    known = set(columns).union(*columns.values())
    bare = re.sub(r"'[^']*'", "''", sql)
    known |= {
        alias.lower() for alias in re.findall(r'(?i)\bas\s+"?([^"]+?)"?(?:,|\s+from\b|\s*\()', bare)
    }
    for name in re.findall(r'"([^"]*)"', bare):
        if name.lower() not in known:
            raise ValueError(f"no such column: {name}")


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.14g}")
    return value.hex() if isinstance(value, bytes) else value
