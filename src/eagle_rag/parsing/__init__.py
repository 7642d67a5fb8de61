"""Read files into passages. Each format's libraries are imported when it is first met.

Every function here raises BadFile for bytes that cannot be read, and uses one thread.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eagle_rag.config.parsing import Parsing
from eagle_rag.parsing import budget
from eagle_rag.parsing.refusals import PartlyRead, blaming_the_file
from eagle_rag.records import Box, Passage, Reading, Survey

__all__ = ["PartlyRead", "ocr", "passages_from_markdown", "read", "render", "survey"]


@blaming_the_file()
def survey(path: Path, name: str, settings: Parsing) -> Survey:
    """Tell what a file is. Its name counts only between formats of text."""
    from eagle_rag.parsing import formats

    with budget.for_file(path, settings.limits):
        return formats.identify(path, name, settings.limits)


@blaming_the_file()
def read(
    path: Path,
    name: str,
    survey: Survey,
    settings: Parsing,
    resume: Mapping[str, Any] | None = None,
) -> Reading:
    """Read one slice of a file. The `resume` of its result leads to the next."""
    resume = resume or {}
    # A slice of scans opens the whole file again, which the first has already paid for.
    spent = 0 if "scan" in resume else resume.get("spent", 0)
    with budget.for_file(path, settings.limits, spent) as account:
        reading = _slice(path, name, survey, settings, resume)
        budget.charge(len(reading.scans) * budget.SCAN)
    if reading.resume is None:
        return reading
    return replace(
        reading, resume={**reading.resume, "spent": max(account.spent, resume.get("spent", 0))}
    )


def _slice(
    path: Path, name: str, survey: Survey, settings: Parsing, resume: Mapping[str, Any]
) -> Reading:
    if survey.format == "pdf" and "attached" not in resume:
        from eagle_rag.parsing.pdf import document

        return document.read(path, settings.slice_pages, resume)
    from eagle_rag.parsing import long_text, whole

    if long_text.can_slice(path, survey.format, settings.slice_pages):
        return long_text.read(path, survey.format, settings.slice_pages, resume)
    return whole.read(path, name, survey, settings, resume)


@blaming_the_file()
def ocr(path: Path, survey: Survey, page: int, settings: Parsing, known: str = "") -> list[Passage]:
    """Read the words that a page shows, but for those in `known`, its typed text.

    Raises PartlyRead, with what was read, if some lines were not.
    """
    from eagle_rag.parsing import whole

    return whole.ocr(path, survey, page, known)


@blaming_the_file()
def render(path: Path, survey: Survey, page: int, settings: Parsing, width: int = 1400) -> bytes:
    """Give a PNG of a page as it is shown. A picture is not enlarged."""
    from eagle_rag.parsing import views

    return views.png(path, survey, page, width)


def boxes_of(path: Path, page: int, quote: str, within: Sequence[Box]) -> list[Box]:
    """Find a quote's lines on a page of a PDF. Empty if its text layer lacks them."""
    from eagle_rag.parsing.pdf import quotes

    return quotes.boxes_of(path, page, quote, within)


def passages_from_markdown(text: str, page: int | None = None, section: str = "") -> list[Passage]:
    """Cut up Markdown that stands on one page. Its own headings go under `section`."""
    from eagle_rag.parsing import markdown
    from eagle_rag.parsing.chunks import Chunker

    chunker = Chunker([(0, section)] if section else ()).feed(markdown.read(text).blocks)
    return [replace(passage, page=page) for passage in chunker.passages]
