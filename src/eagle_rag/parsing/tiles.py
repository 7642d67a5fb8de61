"""Cut a file into the pictures that visual search finds: its pages, or else its figures."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from eagle_rag.parsing.refusals import blaming_the_file
from eagle_rag.records import Box, Survey

_PAGE_WIDTH = 1400
_STRIP = 1.4  # how much higher than wide a strip is; a page of up to half as much again is one
_MOST_STRIPS = 100
_FIGURES_AT_ONCE = 16
_PAPER = 245


@dataclass(frozen=True, slots=True)
class Tile:
    png: bytes
    page: int | None
    section: str = ""
    boxes: Sequence[Box] = ()


@blaming_the_file()
def of_page(path: Path, survey: Survey, page: int) -> list[Tile]:
    """One tile for a page, strips for a long one such as a screenshot, and none for a blank."""
    from PIL import Image

    from eagle_rag.parsing import views

    png = views.png(path, survey, page, _PAGE_WIDTH)
    image = Image.open(io.BytesIO(png))
    count = min(max(round(image.height / image.width / _STRIP), 1), _MOST_STRIPS)
    tiles = []
    for number in range(count):
        top, bottom = number / count, (number + 1) / count
        if count > 1:
            rows = math.floor(top * image.height), math.ceil(bottom * image.height)
            image.crop((0, rows[0], image.width, rows[1])).save(strip := io.BytesIO(), "PNG")
            png = strip.getvalue()
        if not is_blank(png):
            tiles.append(Tile(png, page, boxes=[(0, round(top, 4), 1, round(bottom, 4))]))
    return tiles


@blaming_the_file()
def of_figures(path: Path, survey: Survey, start: int) -> tuple[list[Tile], int | None]:
    """Some figures from number `start` on, and the number at which to go on, if any."""
    found = list(islice(_figures(path, survey, start), _FIGURES_AT_ONCE))
    return [tile for _, tile in found], found[-1][0] + 1 if len(found) == _FIGURES_AT_ONCE else None


@blaming_the_file()
def again(path: Path, survey: Survey, page: int | None, place: int) -> bytes | None:
    """One tile's PNG, by its place among those of its page, or else among all the figures."""
    figures = (tile for _, tile in _figures(path, survey, 0))
    tiles = of_page(path, survey, page) if survey.renders and page else figures
    return next((tile.png for tile in islice(tiles, place, None)), None)


def _figures(path: Path, survey: Survey, start: int) -> Iterator[tuple[int, Tile]]:
    from eagle_rag.parsing import embedded, views

    found = enumerate(embedded.figures(path, survey.format))
    for number, (page, section, data) in islice(found, start, None):
        if (png := views.figure_png(data)) and not is_blank(png):
            yield number, Tile(png, page, section)


def has_figures(survey: Survey) -> bool:
    from eagle_rag.parsing import embedded

    return survey.format in (*embedded.SLIDES, *embedded.DOCUMENTS, *embedded.WORKBOOKS)


def is_blank(png: bytes) -> bool:
    """An empty picture is close to every query, so it must not be indexed."""
    from PIL import Image

    return not any(Image.open(io.BytesIO(png)).convert("L").histogram()[:_PAPER])
