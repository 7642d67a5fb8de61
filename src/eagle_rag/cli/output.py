"""Print results on stdout, and everything else on stderr."""

import dataclasses
import datetime
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from eagle_rag.records import Document

# Documents and file names must not steer the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text))


def show(text: object = "", nl: bool = True, **style: Any) -> None:
    click.echo(click.style(safe(text), **style) if style else safe(text), nl=nl)


def note(text: object) -> None:
    click.echo(safe(text), err=True)


def json_lines(rows: Iterable[object]) -> None:
    lines = [json.dumps(row, default=_fields) for row in rows]
    if lines:
        click.echo("\n".join(lines))


def listing(
    items: Iterable[object], as_json: bool, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    json_lines(items) if as_json else table(header, rows)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[" ".join(safe("" if c is None else c).split()) for c in row] for row in rows]
    if cells:
        widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
        for row in (header, *cells):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            click.secho(line.rstrip(), bold=row is header or None)


def record(item: object, as_json: bool = False) -> None:
    """One field a line, leaving out those that are empty."""
    if as_json:
        return json_lines([item])
    for name, value in _fields(item).items():
        if name.endswith("_at") and value:
            value = when(value)
        if value not in (None, "", [], (), {}):
            plain = isinstance(value, str | int | float)
            text = value if plain else json.dumps(value, default=_fields, ensure_ascii=False)
            show(f"{name:<17} {text}")


def when(moment: float) -> str:
    return f"{datetime.datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def more(shown: int, offset: int, total: int, noun: str) -> None:
    if not total:
        note(f"No {noun}s.")
    elif offset + shown < total:
        note(f"{shown:,} of {count(total, noun)}; see more with --limit or --offset.")


def _fields(item: Any) -> Mapping[str, Any]:
    return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}


def tell_of_earlier_versions(documents: Iterable[Document]) -> None:
    if kept := [it.name for it in documents if it.status == "failed" and it.serving_previous]:
        note(f"An earlier version still answers for {first_few(kept)}.")


def first_few(names: Sequence[str], most: int = 5) -> str:
    rest = f", and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + rest
