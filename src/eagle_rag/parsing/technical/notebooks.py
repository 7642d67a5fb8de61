"""Jupyter notebooks: their cells in order, each with what it printed."""

import json
from collections.abc import Iterator
from typing import Any

from eagle_rag.parsing import html, markdown, text
from eagle_rag.parsing.blocks import Block, Content


def read(stored: str) -> Content:
    try:
        return Content([block for cell in json.loads(stored)["cells"] for block in _cell(cell)])
    except (ValueError, KeyError, TypeError, AttributeError):  # as after a merge gone wrong
        return text.read_json(stored)


def _cell(cell: dict[str, Any]) -> Iterator[Block]:
    source = _joined(cell.get("source"))
    if cell.get("cell_type") == "markdown":
        yield from markdown.read(source).blocks
    else:
        yield Block(source, "code")
    for output in cell.get("outputs", ()):
        yield from _output(output)


def _output(output: dict[str, Any]) -> Iterator[Block]:
    forms = output.get("data", {})
    page = _joined(forms.get("text/html"))
    if "text/markdown" in forms:
        yield from markdown.read(_joined(forms["text/markdown"])).blocks
    elif page and ("<table" in page or "text/plain" not in forms):
        yield from html.read(page).blocks
    elif "ename" in output:
        yield Block(f"Error: {output['ename']}: {output.get('evalue', '')}")
    # The text beside a picture is only the name of the object that drew it.
    elif not any(form.startswith("image/") for form in forms) and (
        printed := _joined(output.get("text") or forms.get("text/plain")).rstrip()
    ):
        yield Block(f"Output:\n{printed}")


def _joined(lines: str | list[str] | None) -> str:
    return "".join(lines or ())
