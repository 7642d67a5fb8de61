"""The pictures within Office, OpenDocument and EPUB files."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from eagle_rag.parsing.blocks import Block
from eagle_rag.parsing.chunks import Chunker

SLIDES = ("pptx", "odp")
DOCUMENTS = ("docx", "odt", "epub", "doc", "rtf")
WORKBOOKS = ("xlsx", "ods")

Figure = tuple[int | None, str, bytes]


def figures(path: Path, format: str) -> Iterator[Figure]:
    """Give each picture with its page and section, be it an icon or a drawing."""
    if format in SLIDES:
        from eagle_rag.parsing.office import slides

        blocks = slides.read(path, format).blocks
        titles = {block.page: " ".join(block.text.split()) for block in blocks if block.level == 1}
        yield from ((page, titles[page], data) for page, data in on_slides(path, format))
    elif format in DOCUMENTS:
        from eagle_rag.parsing.office import model

        outline = Chunker()
        for found in model.pictures_in(model.load(path.read_bytes(), format)):
            if isinstance(found, Block):
                outline.feed([found])
            else:
                yield None, outline.section, found.data
    elif format in WORKBOOKS:
        with ZipFile(path) as zipped:
            for name in zipped.namelist():
                if name.startswith(("xl/media/", "Pictures/")):
                    yield None, "", zipped.read(name)


def on_slides(path: Path, format: str, only: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Give the pictures of slides. One that recurs, as a logo does, comes only the first time."""
    from eagle_rag.parsing.office import slides

    seen = set()
    with ZipFile(path) as zipped:
        for page, names in enumerate(slides.pictures(zipped, format), 1):
            for name in names:
                if name not in seen and only in (None, page):
                    yield page, zipped.read(name)
                seen.add(name)
