"""Pages as pictures: for people to see, and for OCR to read."""

import io
import math
from pathlib import Path

from PIL.Image import Image

from eagle_rag.errors import NotFound
from eagle_rag.records import Survey

_MOST_PIXELS = 16_000_000
_OCR_SIDE = 1500  # pixels along the shorter side of a page: 180 to the inch on A4


def png(path: Path, survey: Survey, page: int, width: int) -> bytes:
    image = _picture(path, survey, page, width, by_shorter_side=False)
    if image.width > width:
        image = image.resize((width, max(image.height * width // image.width, 1)), reducing_gap=2)
    out = io.BytesIO()
    image.save(out, "PNG", compress_level=2)
    return out.getvalue()


def for_ocr(path: Path, survey: Survey, page: int) -> Image:
    return _picture(path, survey, page, _OCR_SIDE, by_shorter_side=True)


def _picture(path: Path, survey: Survey, page: int, side: int, *, by_shorter_side: bool) -> Image:
    if not survey.renders:
        raise NotFound(f"A {survey.format} file has no page images.")
    if not 1 <= page <= (survey.pages or 0):
        raise NotFound(f"There is no page {page}: the file has {survey.pages}.")
    if survey.format != "pdf":
        from eagle_rag.parsing import pictures

        return pictures.picture(path, page, _MOST_PIXELS)
    from eagle_rag.parsing.pdf import document

    def scale(width: float, height: float) -> float:
        wanted = (side - 0.01) / (min(width, height) if by_shorter_side else width)
        return min(wanted, math.sqrt(_MOST_PIXELS / (width * height)))

    return document.picture(path, page, scale)
