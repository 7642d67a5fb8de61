"""Decide whether a page shows words that its text layer lacks."""

import ctypes
from collections.abc import Sequence
from itertools import repeat

import pypdfium2
import pypdfium2.raw as pdfium

from eagle_rag.parsing.pdf.lines import unchecked
from eagle_rag.records import Box

_FULL = 0.3  # text that covers this share of a page leaves no room for a scan
_PICTURES = (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM)
_SIDE = 800  # pixels along a page; small print still leaves edges
_EDGES_PER_LETTER = 12


class _Handle(ctypes.c_void_p):
    """ctypes hands a subclass back as it is, fit for the next call, and not as an integer."""


_object = unchecked(pdfium.FPDFPage_GetObject, _Handle)
_type = unchecked(pdfium.FPDFPageObj_GetType)


def hides_words(page: pypdfium2.PdfPage, typed: Sequence[Box], characters: int) -> bool:
    """`typed` has the boxes of the text layer's lines, as fractions of the displayed page."""
    if sum((right - left) * (bottom - top) for left, top, right, bottom in typed) > _FULL:
        return False
    count = pdfium.FPDFPage_CountObjects(page)
    types = list(map(_type, map(_object, repeat(page.raw), range(count))))
    if not characters:
        return bool(count or pdfium.FPDFPage_GetAnnotCount(page)) and _unread(page, ()) >= 2
    pictured = sum(_area(page, at) for at, kind in enumerate(types) if kind in _PICTURES)
    # Letters may also be drawn as outlines.
    drawn = characters < 200 and pdfium.FPDF_PAGEOBJ_PATH in types
    if pictured < 0.08 and not drawn:
        return False
    return _unread(page, typed) >= max(20, characters / 2)


def _area(page: pypdfium2.PdfPage, index: int) -> float:
    left, bottom, right, top = sides = [ctypes.c_float() for _ in range(4)]
    pdfium.FPDFPageObj_GetBounds(pdfium.FPDFPage_GetObject(page, index), *sides)
    width, height = page.get_size()
    return float((right.value - left.value) * (top.value - bottom.value) / (width * height))


def _unread(page: pypdfium2.PdfPage, typed: Sequence[Box]) -> float:
    """Estimate the letters outside the typed lines, from sharp edges that rules do not explain."""
    import numpy as np

    bitmap = page.render(scale=_SIDE / max(page.get_size()), grayscale=True)
    grey = bitmap.to_numpy().astype(np.int16).reshape(bitmap.height, bitmap.width)
    across = np.abs(grey[:, 2:] - grey[:, :-2])[:-4] > 40
    across &= np.abs(grey[4:] - grey[:-4])[:, 1:-1] > 20
    height, width = grey.shape
    for left, top, right, bottom in typed:
        rows = slice(max(int(top * height) - 6, 0), max(int(bottom * height) + 2, 0))
        across[rows, max(int(left * width) - 4, 0) : max(int(right * width) + 2, 0)] = False
    return float(np.count_nonzero(across)) / _EDGES_PER_LETTER / 2
