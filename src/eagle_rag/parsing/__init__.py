"""Read files into passages. Each format's libraries are imported when it is first met."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eagle_rag.config.parsing import Parsing
from eagle_rag.parsing import refusals
from eagle_rag.parsing.blocks import Block
from eagle_rag.parsing.chunks import Chunker
from eagle_rag.records import Passage, Reading, Survey

__all__ = ["ocr", "read", "render", "survey"]


@refusals.blaming_the_file()
def survey(path: Path, name: str, settings: Parsing) -> Survey:
    with path.open("rb") as file:
        head = file.read(1024)
    if not head:
        raise refusals.empty()
    if b"%PDF-" in head:
        from eagle_rag.parsing.pdf import document

        return Survey("pdf", "application/pdf", document.count_pages(path), renders=True)
    if head.startswith(b"PK"):
        return Survey("docx", "application/octet-stream")
    if b"\0" in head:
        raise refusals.unsupported("of an unknown type")
    return (
        Survey("markdown", "text/markdown")
        if name.endswith(".md")
        else Survey("text", "text/plain")
    )


@refusals.blaming_the_file()
def read(
    path: Path,
    name: str,
    survey: Survey,
    settings: Parsing,
    resume: Mapping[str, Any] | None = None,
) -> Reading:
    if survey.format == "pdf":
        from eagle_rag.parsing.pdf import document

        return document.read(path, settings.slice_pages, resume or {})
    if survey.format == "docx":
        from eagle_rag.parsing import office

        blocks = office.read(path.read_bytes(), "docx").blocks
    elif survey.format == "markdown":
        from eagle_rag.parsing import markdown

        blocks = markdown.read(path.read_text("utf-8")).blocks
    else:
        blocks = [Block(part) for part in path.read_text("utf-8").split("\n\n")]
    chunker = Chunker().feed(blocks)
    if not chunker.passages:
        raise refusals.empty()
    return Reading(chunker.passages, chunker.outline)


@refusals.blaming_the_file()
def ocr(path: Path, survey: Survey, page: int, settings: Parsing, known: str = "") -> list[Passage]:
    """Read the words that a page shows, but for those in `known`, its typed text."""
    from eagle_rag.parsing import views
    from eagle_rag.parsing.recognition.page import blocks_in

    blocks = blocks_in(views.for_ocr(path, survey, page), page, known)
    return Chunker(guessed=True).feed(blocks).passages


@refusals.blaming_the_file()
def render(path: Path, survey: Survey, page: int, settings: Parsing, width: int = 1400) -> bytes:
    """Give a PNG of a page as it is shown. A picture is not enlarged."""
    from eagle_rag.parsing import views

    return views.png(path, survey, page, width)
