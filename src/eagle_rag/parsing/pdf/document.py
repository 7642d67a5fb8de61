"""Open a PDF, read a slice of its pages, and draw one."""

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pypdfium2
import pypdfium2.raw as pdfium

from eagle_rag.parsing import budget, page_tables, paragraphs, refusals
from eagle_rag.parsing.blocks import Attachment, one_line, visible
from eagle_rag.parsing.chunks import Chunker
from eagle_rag.parsing.pdf import annotations, hyphens, links
from eagle_rag.parsing.pdf.page import Page, hide_text, read_page
from eagle_rag.parsing.pdf.running import Running
from eagle_rag.parsing.sections import Sections
from eagle_rag.records import Problem, Reading

if TYPE_CHECKING:
    from PIL.Image import Image

_NO_TITLE = re.compile(r"(?i)untitled.*|\(anonymous\)|Microsoft Word - .*|.*\.\w{3,4}|[\d-]+")


@contextmanager
def opened(path: Path) -> Iterator[pypdfium2.PdfDocument]:
    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise refusals.locked() from None
        raise refusals.damaged("it is cut short, or has no readable page") from None
    with closing(document):
        if document.get_formtype() != pdfium.FORMTYPE_NONE:
            document.init_forms()
        yield document


def count_pages(path: Path) -> int:
    with opened(path) as document:
        return len(document)


def attachments(path: Path) -> list[Attachment]:
    with opened(path) as document:
        found = []
        for each in map(document.get_attachment, range(document.count_attachments())):
            with suppress(pypdfium2.PdfiumError):  # it is empty, or only a link
                name = annotations.string(pdfium.FPDFAttachment_GetName, each)
                data = each.get_data()
                budget.charge(len(data) * budget.UNPACKED_BYTE)
                found.append(Attachment(name, bytes(data)))
        return found


@contextmanager
def _without_collector() -> Iterator[None]:
    """A slice keeps its many small objects to the end, so looking for garbage only takes time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collector()
def read(path: Path, slice_pages: int, resume: Mapping[str, Any]) -> Reading:
    """Read a slice of pages. After the last, `resume` says whether files are attached."""
    pages: list[Page] = []
    with opened(path) as document:
        first, total = resume.get("page", 1), len(document)
        last = min(first + slice_pages - 1, total)
        problems = list(_faults(document, path)) if first == 1 else []
        pictures: set[int] = set()
        held = 0  # characters, which many pages may draw from one stream
        for number in range(first, last + 1):
            try:
                pages.append(read_page(document, number, pictures))
                held += sum(len(line.text) for line in pages[-1].lines)
                held += sum(len(note.text) for note in pages[-1].notes)
            except pypdfium2.PdfiumError:
                problems.append(Problem("The page is damaged.", number))
            budget.check(held)
        title = one_line(visible(annotations.string(pdfium.FPDF_GetMetaText, document, b"Title")))
        bookmarks = _bookmarks(document)
        after: dict[str, Any] | None = {"attached": True} if document.count_attachments() else None
    if not pages and last - first + 1 == total:
        raise refusals.damaged("none of its pages can be opened")
    body = resume.get("body") or paragraphs.body_size([x for p in pages for x in p.lines])
    running, sections = Running(resume), Sections(resume)
    for page in pages:
        running.count(page.number, page.lines, body)
    blocks = []
    for page in pages:
        lines = running.without(page.number, page.lines, page.sheet)
        size = paragraphs.body_size(lines)
        own = max(body, size) if len(lines) > 5 else body
        style = paragraphs.Style(own, running.alike, bookmarks[page.number], size)
        blocks.append(paragraphs.blocks_of(lines, page.number, style, page.shown, page.drawing))
        sections.mark(page.number, lines, blocks[-1])
        links.add(page.links, blocks[-1])
    hyphens.mend(list(chain(*blocks)))
    sections.look_ahead(list(chain(*blocks)))
    chunker = Chunker(resume.get("path", ()), guessed=True)
    table = resume.get("table")
    for page, found in zip(pages, blocks, strict=True):
        table = page_tables.carry_over(table, found)
        sections.nest(found)
        chunker.feed(found + page.notes)
        # What stands out on a cover heads nothing, and a scan may have opened another section.
        if (page.needs_ocr and not page.lines) or (page.number == 1 and total > 10):
            sections.forget_guesses()
            del chunker.path[len(sections.open) :]
    if last < total:
        after = {"page": last + 1, "path": chunker.path, "body": body, "table": table}
        after |= running.state() | sections.state()
    scanned = [page.number for page in pages if page.needs_ocr]
    title = "" if _NO_TITLE.fullmatch(title) else title
    return Reading(
        chunker.passages,
        chunker.outline,
        scanned,
        problems,
        title or None,
        pages_read=last,
        resume=after,
    )


def _faults(document: pypdfium2.PdfDocument, path: Path) -> Iterator[Problem]:
    from eagle_rag.parsing.pdf import streams

    for number in streams.damaged_pages(path):
        yield Problem("The page is damaged, so text may be missing.", number)
    if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        reason = (
            "The form is laid out by XFA, which cannot be read. Print it to PDF, and send that."
        )
        yield Problem(reason, part="form")
    if not pdfium.FPDF_DocumentHasValidCrossReferenceTable(document):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 4096, 0))
            if b"%%EOF" not in file.read():
                reason = "The file is cut short, so text may be missing. Download or save it again."
                yield Problem(reason, part="end of file")


def picture(
    path: Path, number: int, scale: Callable[[float, float], float], *, typed: bool = True
) -> "Image":
    """Draw a page, with or without its legible `typed` text.

    `scale` gives the pixels to a point, from the page's width and height.
    """
    with opened(path) as document, closing(document[number - 1]) as page:
        if not typed:
            hide_text(page)
        image: Image = page.render(scale=scale(*page.get_size())).to_pil().convert("RGB")
        return image


def has_text(path: Path, number: int) -> bool:
    with opened(path) as document, closing(document[number - 1]) as page:
        return bool(page.get_textpage().count_chars())


def _bookmarks(document: pypdfium2.PdfDocument) -> defaultdict[int, dict[str, int]]:
    levels: defaultdict[int, dict[str, int]] = defaultdict(dict)
    for bookmark in document.get_toc():
        target = bookmark.get_dest()
        index = target.get_index() if target else None
        title = annotations.string(pdfium.FPDFBookmark_GetTitle, bookmark)
        if index is not None and (key := paragraphs.key(title)):
            levels[index + 1][key] = bookmark.level + 1
    return levels
