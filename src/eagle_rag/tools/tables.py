"""The tools that list a document's tables, and query all their rows."""

import re
import sqlite3
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from eagle_rag.catalog import layouts
from eagle_rag.errors import BadRequest
from eagle_rag.records import Document
from eagle_rag.tools import sheets
from eagle_rag.tools.arguments import ChunkId, Named, Offset, Page
from eagle_rag.tools.library import Library, Quotable, Row, as_hit, lean
from eagle_rag.tools.sheets import Sheet

SECONDS, _MOST_ROWS, _MOST_CELLS = 5, 200, 10_000_000
_SAMPLE, _SHOWN = 500, 3  # rows
_LONGEST_VALUE = 32_000  # bytes
_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
Sql = Annotated[str, Field(max_length=5000, description="One SELECT, in SQLite's dialect.")]


def tables(
    library: Library,
    document: Named,
    page: Page | None = None,
    around: ChunkId = None,
    kb_name: str | None = None,
    offset: Offset = 0,
) -> Row:
    """A document's tables, or those of one page or passage: their names and columns for
    query_tables, how many rows they have, and the first few."""
    found = library.document(document, kb_name)
    wanted = [
        (name, each)
        for name, each in _named(library, found, _SAMPLE)
        if (not page or page in each.pages) and (not around or around in each.chunk_ids)
    ]
    rows = (_described(name, each) for name, each in wanted[offset:])
    return {"name": found.name, **library.listed("tables", rows, offset, len(wanted))}


def query_tables(library: Library, document: Named, sql: Sql, kb_name: str | None = None) -> Row:
    """Run SQL on all rows of a document's tables, which are called t1, t2 and so on. Use it for
    any total, count, average or ranking. Numbers are plain, dates are YYYY-MM-DD, and rows of
    totals are left out. Divide as 1.0 * a / b."""
    found = library.document(document, kb_name)
    names = list(dict.fromkeys(re.findall(r"\bt\d+\b", sql.lower())))
    loaded = _loaded(library, found, names)
    if not loaded:
        raise BadRequest(f"It names no table of {found.name}. The tables tool lists them.")
    header, rows = _run(sql, {name: sheet for name, (_, sheet) in loaded.items()})
    lines = library.fit({"cells": row} for row in rows[:_MOST_ROWS])
    kept = [line["cells"] for line in lines]
    notes = [note for _, sheet in loaded.values() for note in sheet.notes]
    notes += ["more rows were left out of the result"] * (len(kept) < len(rows))
    counted = sum(len(sheet.kept) for _, sheet in loaded.values())
    grid = "\n".join(
        f"| {' | '.join(map(_text, row))} |" for row in [header, ["---"] * len(header), *kept]
    )
    text = "\n\n".join([sql.strip(), grid, "; ".join([f"Over {counted:,} rows", *notes]) + "."])
    first, _ = next(iter(loaded.values()))
    hit = replace(as_hit(found), page=first.table.page, section=first.table.section, text=text)
    hit = replace(hit, kind="table", chunk_id=min(first.chunk_ids, key=int))
    result = Quotable(hit, {"columns": header, "rows_read": counted, "notes": notes})
    result["rows"] = kept
    return result


def _named(library: Library, document: Document, rows: int) -> Iterator[tuple[str, layouts.Found]]:
    found = layouts.tables(library.documents.stored(document.document_id), range(rows))
    return ((f"t{number}", each) for number, each in enumerate(found, 1))


def _described(name: str, found: layouts.Found) -> Row:
    table, sheet = found.table, sheets.of(found.table)
    kinds = ", ".join(f"{name} ({column.kind})" for name, column in sheet.columns.items())
    about = {"caption": table.caption, "section": table.section, "page": table.page}
    first = [row.cells for row in table.rows[:_SHOWN]]
    return lean(
        {"table": name, **about, "rows": table.total_rows, "columns": kinds, "first_rows": first}
    )


def _loaded(
    library: Library, document: Document, names: Sequence[str]
) -> dict[str, tuple[layouts.Found, Sheet]]:
    kept = library.loaded.setdefault(document.document_id, {})
    if lacking := set(names) - kept.keys():
        sizes = {
            n: t.table.total_rows * len(t.table.rows[0].cells)
            for n, t in _named(library, document, 1)
            if t.table.rows
        }
        if sum(sizes.values()) > _MOST_CELLS:
            raise BadRequest(f"A query may read a document of at most {_MOST_CELLS:,} cells.")
        every = _named(library, document, sys.maxsize)
        kept |= {name: (each, sheets.of(each.table)) for name, each in every if name in lacking}
    return {name: kept[name] for name in names if name in kept}


def _run(sql: str, named: Mapping[str, Sheet]) -> tuple[list[str], list[Sequence[Any]]]:
    """In a database of its own, which holds nothing else and may only be read."""
    with closing(sqlite3.connect(":memory:")) as db:
        for name, sheet in named.items():
            kinds = {"number": "NUMERIC", "date": "TEXT", "text": "TEXT COLLATE NOCASE"}
            columns = ", ".join(f'"{own}" {kinds[it.kind]}' for own, it in sheet.columns.items())
            db.execute(f"CREATE TABLE {name} ({columns})")
            db.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * len(sheet.columns))})", sheet.rows()
            )
        db.commit()
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        db.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READS else sqlite3.SQLITE_DENY
        )
        deadline = time.monotonic() + SECONDS
        db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            _check_names(sql, named)
            cursor = db.execute(sql)
            rows = [[_plain(cell) for cell in row] for row in cursor.fetchmany(_MOST_ROWS + 1)]
        except (sqlite3.Error, ValueError) as error:
            if time.monotonic() > deadline:
                raise BadRequest(f"The query was stopped after {SECONDS} s.") from None
            known = "; ".join(f"{name}({', '.join(it.columns)})" for name, it in named.items())
            raise BadRequest(f"The query failed: {error}. It may only read {known}.") from None
        return [column[0] for column in cursor.description or ()], list(rows)


def _check_names(sql: str, named: Mapping[str, Sheet]) -> None:
    """SQLite takes an unknown name in double quotes for text, and would add it up as 0."""
    known = {*named, *(column for sheet in named.values() for column in sheet.columns)}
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


def _text(value: object) -> str:
    return "" if value is None else " ".join(str(value).replace("|", "\\|").split())
