"""Decide whether a page shows words that its text layer lacks."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import repeat

import pypdfium2
import pypdfium2.raw as pdfium

from eagle_rag.parsing.pdf.lines import unchecked
from eagle_rag.records import Box

_FULL = 0.3  # text that covers this share of a page leaves no room for a scan
_ROOM = 0.15  # nor does a gap in dense text under this share of the height
_PICTURES = (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM)


class _Handle(ctypes.c_void_p):
    """ctypes hands a subclass back as it is, fit for the next call, and not as an integer."""


_object = unchecked(pdfium.FPDFPage_GetObject, _Handle)
_type = unchecked(pdfium.FPDFPageObj_GetType)


def hides_words(page: pypdfium2.PdfPage, typed: Sequence[Box], characters: int) -> bool:
    """`typed` has the boxes of the text layer's lines, as fractions of the displayed page."""
    if sum((right - left) * (bottom - top) for left, top, right, bottom in typed) > _FULL:
        return False
    # Where each letter is an object, to look at the gaps is quicker than to list the objects.
    if characters > 1000 and all(_is_blank(page, *gap) for gap in _gaps(typed)):
        return False
    count = pdfium.FPDFPage_CountObjects(page)
    types = list(map(_type, map(_object, repeat(page.raw), range(count))))
    pictured = sum(_area(page, at) for at, kind in enumerate(types) if kind in _PICTURES)
    # Letters may also be drawn as outlines, or stamped on.
    drawn = pdfium.FPDF_PAGEOBJ_PATH in types or pdfium.FPDFPage_GetAnnotCount(page)
    if pictured < (0.08 if characters else 0.001) and not (drawn and characters < 200):
        return False
    from eagle_rag.parsing import ink

    image = page.render(scale=ink.SIDE / max(page.get_size()), grayscale=True).to_pil()
    if characters:
        return ink.outweighs(ink.letters(image, typed), characters)
    darkest, lightest = image.getextrema()
    # Faint writing leaves no sharp edges.
    return bool(lightest - darkest > 16) if pictured > 0.08 else ink.letters(image) >= 2


def _gaps(typed: Sequence[Box]) -> Iterator[tuple[float, float]]:
    reach = 0.0
    for top, bottom in [*sorted(box[1::2] for box in typed), (1.0, 1.0)]:
        if min(top, 1) - reach > _ROOM:
            yield reach + 0.02, min(top, 1) - 0.02
        reach = max(reach, bottom)


def _is_blank(page: pypdfium2.PdfPage, top: float, bottom: float) -> bool:
    width, height = page.get_size()
    crop = (0, (1 - bottom) * height, 0, top * height)
    pixels = bytes(page.render(scale=200 / max(width, height), crop=crop, grayscale=True).buffer)
    return pixels.count(pixels[0]) > 0.97 * len(pixels)


def _area(page: pypdfium2.PdfPage, index: int) -> float:
    left, bottom, right, top = sides = [ctypes.c_float() for _ in range(4)]
    pdfium.FPDFPageObj_GetBounds(pdfium.FPDFPage_GetObject(page, index), *sides)
    width, height = page.get_size()
    return float((right.value - left.value) * (top.value - bottom.value) / (width * height))
