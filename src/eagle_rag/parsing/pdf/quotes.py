"""Find where a quote's own words stand on a page."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pypdfium2
import pypdfium2.raw as pdfium

from eagle_rag.parsing.pdf.document import opened
from eagle_rag.records import Box

_GRID = 100_000  # PDFium gives whole numbers
_SLACK = 0.004


def boxes_of(path: Path, number: int, quote: str, within: Sequence[Box]) -> list[Box]:
    """A box for each line. Only letters and digits are compared, as reading tidies the rest."""
    with opened(path) as document, closing(document[number - 1]) as page:
        placed = [(letter, box) for char, box in _characters(page) for letter in _letters(char)]
    text = "".join(letter for letter, _ in placed)
    lines: list[Box] = []
    for piece in filter(None, map(_letters, re.split(r"\n\s*\n|…", quote))):
        places = (placed[slice(*found.span())] for found in re.finditer(piece, text))
        inside = ([box for _, box in place if _is_in(box, within)] for place in places)
        if not (boxes := max(inside, key=len, default=[])):
            return []
        lines += _joined(boxes)
    return lines


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _characters(page: pypdfium2.PdfPage) -> Iterator[tuple[str, Box]]:
    text, x, y = page.get_textpage(), ctypes.c_int(), ctypes.c_int()

    def shown(across: float, up: float) -> tuple[float, float]:
        pdfium.FPDF_PageToDevice(page, 0, 0, _GRID, _GRID, 0, across, up, x, y)
        return x.value / _GRID, y.value / _GRID

    for index in range(text.count_chars()):
        left, bottom, right, top = text.get_charbox(index, loose=True)
        xs, ys = zip(shown(left, bottom), shown(right, top), strict=True)
        code = pdfium.FPDFText_GetUnicode(text, index)
        yield chr(min(code, 0x10FFFF)), (min(xs), min(ys), max(xs), max(ys))


def _is_in(box: Box, frames: Sequence[Box]) -> bool:
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return any(
        left - _SLACK <= x <= right + _SLACK and top - _SLACK <= y <= bottom + _SLACK
        for left, top, right, bottom in frames
    )


def _joined(boxes: Sequence[Box]) -> list[Box]:
    lines = [boxes[0]]
    for left, top, right, bottom in boxes[1:]:
        a, b, c, d = lines[-1]
        if b <= (top + bottom) / 2 <= d:
            lines[-1] = (min(a, left), min(b, top), max(c, right), max(d, bottom))
        else:
            lines.append((left, top, right, bottom))
    return lines
