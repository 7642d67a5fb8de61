"""Word processors' files and EPUB.

anydoc reads the body. What it passes over (comments, headers, some text boxes) is read here or
moved into its sight, and what it should pass over (deleted text) is moved out of it.
"""

import io
import re
import struct
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

from lxml import etree

from eagle_rag.parsing.blocks import Block, Content
from eagle_rag.parsing.office import model, package

_RTF_ASIDE = re.compile(rb"(?<!\\)\{(?:\\\*)?\\(?:(?:header|footer)[lrf]?|annotation)(?![a-z])")
_RTF_DELETED = re.compile(
    rb"(?<!\\)\\deleted(?![a-z0])(?:[^{}\\]|\\(?!deleted0|plain|cell\b|row\b).)*+", re.DOTALL
)
_DOC_DELETED = (b"\x00\x08\x01", b"\x00\x08\x81")  # the property sprmCFRMarkDel, set


def read(path: Path, format: str) -> Content:
    margins: list[str] = []
    comments: list[str] = []
    if format in ("docx", "odt"):
        with ZipFile(path) as zipped:
            data, margins, comments = (_docx if format == "docx" else _odt)(zipped)
    elif format == "epub":
        with ZipFile(path) as zipped:
            data = package.rewritten(zipped, {})
    else:
        data = path.read_bytes()
    if format == "doc":
        data = _doc(data)
    elif format == "rtf":
        data = _RTF_DELETED.sub(b"", _RTF_ASIDE.sub(rb"{\\footnote", data))
    return Content(
        [
            *(Block(text, "aside") for text in dict.fromkeys(margins) if not text.isdigit()),
            *model.blocks_in(model.load(data, format)),
            *model.apart("Comments", [Block(text) for text in comments]),
        ]
    )


def _docx(zipped: ZipFile) -> tuple[bytes, list[str], list[str]]:
    main = package.main_part(zipped)

    def text_of(*roles: str) -> list[str]:
        parts = (package.parse(zipped, part) for part in package.linked(zipped, main, *roles))
        return [text for part in parts for text in package.paragraphs(part)]

    # anydoc would take what it can from a body that is cut short, and say nothing.
    body = package.parse(zipped, main)
    for hidden in list(body.iter("{*}vanish")):
        if package.attribute(hidden, "val") not in ("0", "false", "off"):
            for run in hidden.xpath("../parent::*[local-name()='r']"):
                run.clear()
    data = package.rewritten(zipped, {main: body})
    return data, text_of("header", "footer"), text_of("comments")


def _odt(zipped: ZipFile) -> tuple[bytes, list[str], list[str]]:
    content = package.parse(zipped, "content.xml")
    comments = open_paragraphs(content.iter("{*}annotation"))
    etree.strip_elements(content, "{*}annotation", with_tail=False)
    margins = []
    if "styles.xml" in zipped.NameToInfo:
        margins = open_paragraphs(package.parse(zipped, "styles.xml").iter("{*}master-page"))
    return package.rewritten(zipped, {"content.xml": content}), margins, comments


def open_paragraphs(elements: Iterable[package.Element]) -> list[str]:
    """Give the text of the paragraphs under OpenDocument elements."""
    texts = []
    for paragraph in (each for element in elements for each in element.iter("{*}p")):
        for space in paragraph.iter("{*}s", "{*}tab", "{*}line-break"):
            space.text = " "
        texts.append("".join(paragraph.itertext()).strip())
    return list(filter(None, texts))


def _doc(data: bytes) -> bytes:
    """Make all of a Word 97 file's stories part of its body, and erase its deleted text."""
    import olefile

    copy = io.BytesIO(data)
    with olefile.OleFileIO(copy) as ole:
        word = bytearray(ole.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<H6xH", word, 2)
        if version < 0xC1 or flags & 0x100:  # older than Word 97, or encrypted
            return data
        # The lengths of the body, footnotes, headers, comments, endnotes and text boxes.
        stories = struct.unpack_from("<8I", word, 0x4C)
        struct.pack_into("<8I", word, 0x4C, sum(stories), *[0] * 7)
        table = ole.openstream("1Table" if flags & 0x200 else "0Table").read()
        start, length = struct.unpack_from("<2I", word, 0xFA)  # the index of character formats
        count = max(length - 4, 0) // 8
        for page in struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1)):
            _erase_deleted(word, (page & 0x3FFFFF) * 512)
        ole.write_stream("WordDocument", bytes(word))
        return copy.getvalue()


def _erase_deleted(word: bytearray, page: int) -> None:
    """Blank the runs of text that a page of character formats marks as deleted."""
    runs = word[page + 511]
    bounds = struct.unpack_from(f"<{runs + 1}I", word, page)
    for run, (start, end) in enumerate(pairwise(bounds)):
        offset = word[page + 4 * len(bounds) + run]
        at = page + 2 * offset + 1
        last = at + word[at - 1] if offset else at
        while at + 2 < last:
            if word[at : at + 3] in _DOC_DELETED:
                word[start:end] = bytes(len(word[start:end]))
            at += 2 + (1, 1, 2, 4, 2, 2, word[at + 2] + 1, 3)[word[at + 1] >> 5]
