"""Files whose right result is known without the product: each page has a word of its own."""

import io
import threading
from dataclasses import dataclass

from tests import samples

_PROSE = "kelp tide buoy anchor rope gull keel mast harbour lantern ferry quay".split()  # noqa: SIM905
_FAULTS = {"empty": "empty", "damaged": "damaged", "locked": "password", "poison": "crash"}
_drawing = threading.Lock()  # reportlab is not thread-safe


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    marks: tuple = ()  # each must be in exactly one chunk
    tiles: range = range(0)  # its pages that have one, from 0
    error: str | None = None


def make(kind, dice, folder, pages=None, blank_pages=0):
    """`kind` is note, word, pdf, scan, or a bad one: empty, damaged, locked, poison."""
    count = pages or (1 if kind == "scan" else dice.randint(2, 5))
    marks = tuple("".join(dice.choices("bcdfghkmnprtvwxz", k=12)) for _ in range(count))
    texts = [f"The {' '.join(dice.choices(_PROSE, k=25))} is called {mark}." for mark in marks]
    path = folder / marks[0]
    with _drawing:
        if kind in ("pdf", "locked"):
            password = "secret" if kind == "locked" else None
            samples.pdf(path, [""] * blank_pages + texts, password=password)
        elif kind == "word":
            samples.docx(path, *(line for n, t in enumerate(texts) for line in (f"# Part {n}", t)))
        elif kind == "scan":  # OCR may misread a made-up word
            marks, image = ("lighthouse",), io.BytesIO()
            text = f"The lighthouse has {dice.randrange(10**9)} steps."
            samples.page_image(text, size=(900, 260)).save(image, "PNG")
            path.write_bytes(image.getvalue())
        elif kind == "damaged":
            path.write_bytes(b"%PDF-1.7\n" + dice.randbytes(300))
        else:
            sections = [f"# Part {n}\n\n{text}\n" for n, text in enumerate(texts)]
            path.write_text("" if kind == "empty" else "\n".join(sections))
    suffix = {"word": "docx", "scan": "png", "note": "md", "poison": "md"}.get(kind, "pdf")
    name, data = f"{kind}-{path.name[:6]}.{suffix}", path.read_bytes()
    path.unlink()
    if kind in _FAULTS:
        return File(name, data, error=_FAULTS[kind])
    tiles = range(blank_pages, blank_pages + count * (kind in ("pdf", "scan")))
    return File(name, data, marks, tiles)
