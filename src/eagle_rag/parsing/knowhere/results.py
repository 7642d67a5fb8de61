"""Turn Knowhere's result into passages and an outline."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from knowhere.types.result import Chunk, DocNavSection, ParseResult, TableChunk

from eagle_rag.parsing import html, passages_from_markdown
from eagle_rag.parsing.blocks import one_line
from eagle_rag.parsing.chunks import Chunker
from eagle_rag.parsing.knowhere.errors import rejected
from eagle_rag.records import Heading, Passage, Problem, Reading, Survey

_ASSET = re.compile(r"!?(?:\[[^\]\n]*\]\(|\[)(?:images|tables)/[^\])\n]+[\])]")


def reading(result: ParseResult, survey: Survey) -> Reading:
    nav = list(_walk(result.doc_nav.sections if result.doc_nav else (), ()))
    titled = {section.path: " > ".join(titles) for section, titles in nav}
    summaries = {" > ".join(titles): section.summary or "" for section, titles in nav}
    passages: list[Passage] = []
    problems: list[Problem] = []
    first_pages: dict[str, int | None] = {}
    said: set[str] = set()

    def summarise(text: str | None, page: int | None, section: str) -> None:
        # Marked, as a model wrote it, and an answer may quote it.
        if text and (text := one_line(text)) and text not in said:
            said.add(text)
            passages.extend(passages_from_markdown(f"Summary: {text}", page, section))

    for chunk, page, section in _placed(result, titled, survey):
        titles = section.split(" > ")
        for above in (" > ".join(titles[:depth]) for depth in range(1, len(titles) + 1)):
            if above not in first_pages:
                first_pages[above] = page
                summarise(summaries.get(above), page, above)
        if chunk.content_source == "summary" and chunk.metadata.summary in (None, chunk.content):
            summarise(chunk.content, page, section)
            continue
        own = _passages(chunk, page, section)
        passages += own
        if chunk.type == "table" and not own:
            problems.append(Problem("Knowhere's result lacks one of its tables", page, "a table"))
        if one_line(chunk.metadata.summary or "") not in one_line(chunk.content):
            summarise(chunk.metadata.summary, page, section)
    if not passages:  # the SDK gives no chunks, and no error, for an archive that lacks them
        raise rejected("its result holds no text")

    outline = [
        Heading(titles[-1], len(titles), first_pages.get(" > ".join(titles)), section.summary or "")
        for section, titles in nav
    ] or [
        Heading(path.rpartition(" > ")[2], path.count(" > ") + 1, page)
        for path, page in first_pages.items()
        if path
    ]
    words = (word for chunk in result.chunks for word in chunk.metadata.keywords or ())
    keywords = list(dict.fromkeys(filter(None, (one_line(word).lower() for word in words))))
    return Reading(passages, outline, (), problems, None, survey.pages or 0, keywords)


def _walk(
    sections: Sequence[DocNavSection], above: tuple[str, ...]
) -> Iterator[tuple[DocNavSection, tuple[str, ...]]]:
    for section in sections:
        titles = (*above, one_line(section.title))
        yield section, titles
        yield from _walk(section.children, titles)


def _placed(
    result: ParseResult, titled: dict[str, str], survey: Survey
) -> Iterator[tuple[Chunk, int | None, str]]:
    """Each chunk with its page and section. A figure or table stands where the text names it."""

    def place(chunk: Chunk) -> tuple[int | None, str]:
        pages = [n for n in chunk.metadata.page_nums or () if 1 <= n <= (survey.pages or 0)]
        path = chunk.path or ""
        if path not in titled and not path.startswith(("images/", "tables/")):
            titled[path] = _section(path, result.manifest.source_file_name)
        return min(pages, default=None), titled.get(path, "")

    hosts: dict[str | None, Chunk] = {}
    for chunk in result.chunks:
        for link in chunk.metadata.connect_to or ():
            hosts.setdefault(link.get("target"), chunk)
        for mention in _ASSET.findall(chunk.content) if chunk.type in ("text", "page") else ():
            hosts.setdefault(re.split(r"[\[(]", mention)[-1][:-1], chunk)
    for chunk in result.chunks:
        page, section = place(chunk)
        host = hosts.get(chunk.chunk_id) or hosts.get(getattr(chunk, "file_path", None) or "")
        if host and chunk.type in ("image", "table"):
            page, section = page or place(host)[0], section or place(host)[1]
        yield chunk, page, section


def _section(path: str, file_name: str | None) -> str:
    """For a result with no `doc_nav`. A path starts with a folder and the file's name."""
    if file_name and file_name in path:
        path = path.partition(file_name)[2]
    titles = map(one_line, path.split("-->" if "-->" in path else "/"))
    return " > ".join(filter(None, titles))


def _passages(chunk: Chunk, page: int | None, section: str) -> list[Passage]:
    if isinstance(chunk, TableChunk) and "<t" in (markup := chunk.html or chunk.content):
        chunker = Chunker([(0, section)] if section else ()).feed(html.read(markup).blocks)
        return [replace(passage, page=page) for passage in chunker.passages]
    text = _ASSET.sub("", chunk.content).strip()
    if chunk.type == "image" and text:
        text = f"Figure: {text}"
    return passages_from_markdown(text, page, section)
