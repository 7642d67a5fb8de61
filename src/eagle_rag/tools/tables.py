"""The tools that list a document's tables, and query all their rows."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from eagle_rag.catalog import layouts
from eagle_rag.errors import BadRequest
from eagle_rag.tools import sheets, sql_copy
from eagle_rag.tools.arguments import ChunkId, Named, Offset, Page
from eagle_rag.tools.library import Library, Quotable, Row, as_hit, lean

_SAMPLE, _SHOWN = 500, 3  # rows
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
        for name, each in sql_copy.named(library.documents.stored(found.document_id), _SAMPLE)
        if (not page or page in each.pages) and (not around or around in each.chunk_ids)
    ]
    rows = (_described(name, each) for name, each in wanted[offset:])
    return {"name": found.name, **library.listed("tables", rows, offset, len(wanted))}


def query_tables(library: Library, document: Named, sql: Sql, kb_name: str | None = None) -> Row:
    """Run SQL on all rows of a document's tables, which are called t1, t2 and so on. Use it for
    any total, count, average or ranking. Numbers are plain, dates are YYYY-MM-DD, and rows of
    totals are left out. Divide as 1.0 * a / b."""
    found = library.document(document, kb_name)
    names = tuple(dict.fromkeys(re.findall(r"\bt\d+\b", sql.lower())))
    copy = library.documents.derived(found.document_id, names, partial(sql_copy.load, names))
    if copy.first is None:
        raise BadRequest(f"It names no table of {found.name}. The tables tool lists them.")
    header, rows = sql_copy.run(copy, sql)
    lines = library.fit({"cells": row} for row in rows[: sql_copy.MOST_ROWS])
    kept = [line["cells"] for line in lines]
    notes = [*copy.notes, *["more rows were left out of the result"] * (len(kept) < len(rows))]
    grid = "\n".join(
        f"| {' | '.join(map(_text, row))} |" for row in [header, ["---"] * len(header), *kept]
    )
    over = "; ".join([f"Over {copy.rows:,} rows", *notes])
    text = f"{sql.strip()}\n\n{grid}\n\n{over}."
    hit = replace(as_hit(found), **copy.first._asdict(), kind="table", text=text)
    result = Quotable(hit, {"columns": header, "rows_read": copy.rows, "notes": notes})
    result["rows"] = kept
    return result


def _described(name: str, found: layouts.Found) -> Row:
    table, sheet = found.table, sheets.of(found.table)
    kinds = ", ".join(f"{name} ({column.kind})" for name, column in sheet.columns.items())
    about = {"caption": table.caption, "section": table.section, "page": table.page}
    first = [row.cells for row in table.rows[:_SHOWN]]
    return lean(
        {"table": name, **about, "rows": table.total_rows, "columns": kinds, "first_rows": first}
    )


def _text(value: object) -> str:
    return "" if value is None else " ".join(str(value).replace("|", "\\|").split())
