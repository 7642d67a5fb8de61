"""Open a PDF, read a slice of its pages, and draw one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pypdfium2
import pypdfium2.raw as pdfium

from eagle_rag.parsing import paragraphs, refusals
from eagle_rag.parsing.blocks import one_line, visible
from eagle_rag.parsing.chunks import Chunker
from eagle_rag.parsing.layout import Line, in_reading_order
from eagle_rag.parsing.pdf import garble, scans
from eagle_rag.parsing.pdf.lines import TextLayer
from eagle_rag.records import Box, Problem, Reading

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, slots=True)
class _Page:
    number: int
    lines: list[Line]
    shown: Callable[[Box], Box]
    needs_ocr: bool


@contextmanager
def _opened(path: Path) -> Iterator[pypdfium2.PdfDocument]:
    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise refusals.locked() from None
        raise refusals.damaged("it is cut short, or has no readable page") from None
    with closing(document):
        yield document


def count_pages(path: Path) -> int:
    with _opened(path) as document:
        return len(document)


def read(path: Path, slice_pages: int, resume: Mapping[str, Any]) -> Reading:
    pages: list[_Page] = []
    problems: list[Problem] = []
    with _opened(path) as document:
        first, total = resume.get("page", 1), len(document)
        last = min(first + slice_pages - 1, total)
        title = one_line(visible(document.get_metadata_value("Title")))
        bookmarks = _bookmarks(document)
        for number in range(first, last + 1):
            try:
                pages.append(_read_page(document, number))
            except pypdfium2.PdfiumError:
                problems.append(Problem("The page is damaged.", number))
    if len(problems) == total:
        raise refusals.damaged("none of its pages can be opened")
    body = resume.get("body") or paragraphs.body_size([x for p in pages for x in p.lines[::3]])
    running = _running(pages, body) | set(resume.get("running", ()))
    chunker = Chunker(resume.get("path", ()), guessed=True)
    for page in pages:
        own = paragraphs.body_size(page.lines)
        style = paragraphs.Style(
            max(body, own) if len(page.lines) > 5 else body, running, bookmarks[page.number]
        )
        chunker.feed(paragraphs.blocks_of(page.lines, page.number, style, page.shown))
        if (page.needs_ocr and not page.lines) or (page.number == 1 and total > 10):
            # What stands out on a cover heads nothing, and a scan may have opened another section.
            chunker.path = [each for each in chunker.path if each[0] < paragraphs.GUESSED]
    after = {
        "page": last + 1,
        "path": [list(each) for each in chunker.path],
        "body": body,
        "running": sorted(running)[:50],
    }
    return Reading(
        passages=chunker.passages,
        outline=chunker.outline,
        scans=[page.number for page in pages if page.needs_ocr],
        problems=problems,
        title=title or None,
        pages_read=last,
        resume=after if last < total else None,
    )


def picture(path: Path, number: int, scale: Callable[[float, float], float]) -> "Image":
    """Draw a page. `scale` gives the pixels to a point, from the page's width and height."""
    with _opened(path) as document:
        document.init_forms()
        with closing(document[number - 1]) as page:
            image: Image = page.render(scale=scale(*page.get_size())).to_pil().convert("RGB")
            return image


def _read_page(document: pypdfium2.PdfDocument, number: int) -> _Page:
    with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
        layer = TextLayer(text.raw)
        found = layer.lines()
        lines = _legible(found, layer)
        shown = _placement(page, layer)
        characters = sum(len(line.text) for line in lines)
        needs_ocr = len(lines) < len(found) or scans.hides_words(
            page, [shown(line.box) for line in lines], characters
        )
        return _Page(number, in_reading_order(lines), shown, needs_ocr)


def _legible(lines: list[Line], layer: TextLayer) -> list[Line]:
    if garble.has_strays(layer.text):
        lines = [line for line in lines if not garble.is_noise(line.text)]
    return [] if garble.is_scrambled(layer.text) else lines


def _placement(page: pypdfium2.PdfPage, layer: TextLayer) -> Callable[[Box], Box]:
    """Give the way from a box among upright lines to fractions of the page as it is shown."""
    left, bottom, right, top = page.get_bbox()
    x, y, x_end, y_end = layer.upright(left, top, right, bottom)
    width, height = x_end - x or 1, y_end - y or 1
    turns = (page.get_rotation() // 90 - layer.turns) % 4

    def shown(box: Box) -> Box:
        a, b = (box[0] - x) / width, (box[1] - y) / height
        c, d = (box[2] - x) / width, (box[3] - y) / height
        for _ in range(turns):
            a, b, c, d = 1 - d, a, 1 - b, c
        return a, b, c, d

    return shown


def _bookmarks(document: pypdfium2.PdfDocument) -> defaultdict[int, dict[str, int]]:
    levels: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc():
        target = bookmark.get_dest()
        index = target.get_index() if target else None
        if index is not None and (key := paragraphs.key(bookmark.get_title())):
            levels[index + 1][key] = bookmark.level + 1
    return levels


def _running(pages: list[_Page], body: float) -> set[str]:
    """Find page headers and footers: small lines that recur at the edges of pages."""
    seen = Counter(
        text
        for page in pages
        for text in {
            paragraphs.letters(line.text)
            for line in paragraphs.margins(page.lines)
            if line.size < 1.25 * body and not (line.cells and len(line.cells) > 3)
        }
    )
    return {text for text, count in seen.items() if count >= 4 or (not text and count >= 2)}
