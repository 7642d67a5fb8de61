"""Take the lines of a page's text layer from PDFium.

A call into PDFium costs about a microsecond, so a call for each character would triple the time
of a page. Lines are measured at their ends; only those that may hold a gap are measured by word.
"""

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pypdfium2.raw as pdfium

from eagle_rag.parsing.layout import Cell, Line
from eagle_rag.records import Box

_LEADER = re.compile(r"(?:[._·…] ?){5,}")
_SYMBOL_BULLET = re.compile("^[\uf000-\uf0ff](?![\uf000-\uf0ff])")  # as in Word's lists
_RUN_TOGETHER = re.compile(r"[a-z]{16}")
_WORD = re.compile(r"\S+")
_BOLD = re.compile(rb"bold|black|heavy|demi|medi|cmbx|sfbx|[-,]bd?$", re.IGNORECASE)
_NAME_SIZE = ctypes.c_ulong(128)
_GAP = 1.0  # a gap of this many font sizes parts two cells
_LOOSE = 0.56  # a line with more than this many font sizes to a character may hold a gap


def unchecked(function: Any, result: Any = ctypes.c_int) -> Callable[..., Any]:
    """Give a PDFium function without its checks of arguments, which take most of a call."""
    bare = ctypes.PYFUNCTYPE(result)(ctypes.cast(function, ctypes.c_void_p).value or 0)
    bare.argtypes = None  # type: ignore[assignment]
    return bare


_char_box = unchecked(pdfium.FPDFText_GetLooseCharBox)
_font_size = unchecked(pdfium.FPDFText_GetFontSize, ctypes.c_double)
_matrix = unchecked(pdfium.FPDFText_GetMatrix)
_font_info = unchecked(pdfium.FPDFText_GetFontInfo, ctypes.c_ulong)
_unicode = unchecked(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_unmapped = unchecked(pdfium.FPDFText_HasUnicodeMapError)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Find the lines. PDFium ends one with CR LF, or with U+FFFE in place of its last hyphen."""
    at = 0
    for whole in text.split("\r\n"):
        for part in re.findall(".*?\ufffe|.+", whole, re.DOTALL) if "\ufffe" in whole else (whole,):
            if bare := part.strip():
                start = at + part.index(bare[0])
                yield start, start + len(bare)
            at += len(part)
        at += 2


@lru_cache(maxsize=1024)
def _is_bold_font(name: bytes) -> bool:
    return _BOLD.search(name) is not None


class TextLayer:
    """The text of one page. Coordinates are points, turned so that most of the text is upright."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._floats = (ctypes.c_float * 6)()
        self._numbers = memoryview(self._floats).cast("B").cast("f")
        self._name = ctypes.create_string_buffer(_NAME_SIZE.value)
        self.text = self._characters()
        self._spans = list(_spans(self.text))
        self._sizes: dict[float, float] = {}  # font sizes, by the height of a character's box
        self.turns = self._turns()

    def lines(self) -> list[Line]:
        lines = [self._line(start, end) for start, end in self._spans]
        # Columns that are stored row by row look like long lines, until one is measured.
        full = [n for n, line in enumerate(lines) if len(line.text) > 50 and not line.cells]
        probes = {full[len(full) * third // 3] for third in (1, 2)} if full else ()
        if any(self._cells(*self._spans[n], lines[n].size) for n in probes):
            for n, line in enumerate(lines):
                line.cells = line.cells or self._cells(*self._spans[n], line.size)
        return lines

    def is_unmapped(self, number: int) -> bool:
        """Whether the font of a line leaves it open which characters its glyphs stand for."""
        start, end = self._spans[number]
        return all(_unmapped(self._handle, at) == 1 for at in (start, end - 1))

    def upright(self, left: float, top: float, right: float, bottom: float) -> Box:
        """Bring a rectangle from PDF space, in which y rises, to that of the lines."""
        if self.turns == 0:
            return left, -top, right, -bottom
        if self.turns == 1:
            return bottom, left, top, right
        if self.turns == 2:
            return -right, bottom, -left, top
        return -top, -right, -bottom, -left

    def _characters(self) -> str:
        count = max(pdfium.FPDFText_CountChars(self._handle), 0)
        units = (ctypes.c_ushort * (2 * count + 1))()
        written = pdfium.FPDFText_GetText(self._handle, 0, count, units) - 1
        text = bytes(units)[: 2 * max(written, 0)].decode("utf-16-le", "surrogatepass")
        if len(text) == count:
            return text
        # PDFium left characters out, so offsets in its text do not name characters.
        codes = (_unicode(self._handle, at) for at in range(count))
        return "".join(
            "\ufffe"
            if code == 2 and pdfium.FPDFText_IsHyphen(self._handle, at)
            else chr(min(code, 0x10FFFF))
            for at, code in enumerate(codes)
        )

    def _turns(self) -> int:
        """Count the quarter turns, anticlockwise, by which most of the text is set."""
        votes = [0, 0, 0, 0]
        for start, end in self._spans[:: len(self._spans) // 7 + 1]:
            _matrix(self._handle, start, self._floats)
            a, b = self._numbers[:2]
            votes[(0 if a >= 0 else 2) if abs(a) >= abs(b) else (1 if b > 0 else 3)] += end - start
        return votes.index(max(votes))

    def _box(self, at: int) -> Box:
        _char_box(self._handle, at, self._floats)
        left, top, right, bottom, _, _ = self._numbers
        return (
            self.upright(left, top, right, bottom) if self.turns else (left, -top, right, -bottom)
        )

    def _line(self, start: int, end: int) -> Line:
        left, top, first_right, bottom = self._box(start)
        last_left, last_top, right, last_bottom = self._box(end - 1)
        # A bullet, a large initial or a footnote's mark may stand at either end.
        height = round(bottom - top, 2)
        if abs(last_bottom - last_top - height) > 0.1:
            size = self._size((start + end) // 2, end)
        elif not (size := self._sizes.get(height, 0.0)):
            size = self._sizes[height] = self._size(start, end)
        if last_left < left:  # written from right to left
            left, right = last_left, first_right
        if last_top < top:
            top = last_top
        if last_bottom > bottom:
            bottom = last_bottom
        line = Line(self._text(start, end), left, top, right, bottom, size)
        line.bold = self._is_bold(start) and self._is_bold(end - 1)
        if line.text.count(" ") * 13 < end - start - 16 and _RUN_TOGETHER.search(line.text):
            line.text = self._spaced(start, end, size)
        if right - left > _LOOSE * size * (end - start):
            line.cells = self._cells(start, end, size)
        return line

    def _text(self, start: int, end: int) -> str:
        text = self.text[start:end]
        if not text.isascii():
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
            text = text.replace("\ufffe", "\u00ad")
            text = _SYMBOL_BULLET.sub("•", text)
        if "...." in text or ". . ." in text or "____" in text or "……" in text:
            text = _LEADER.sub(" … ", text)
        return " ".join(text.split()) if "  " in text or not text.isprintable() else text.strip()

    def _spaced(self, start: int, end: int, size: float) -> str:
        """Part the words of a line that is set so tightly that PDFium saw no spaces."""
        boxes = [self._box(at) for at in range(start, end)]
        gaps = [after[0] - before[2] for before, after in pairwise(boxes)]
        least = sorted(gaps)[len(gaps) // 2] + 0.1 * size
        cuts = [at for at, gap in enumerate(gaps, start + 1) if gap > least]
        words = (self._text(*span) for span in pairwise([start, *cuts, end]))
        return " ".join(filter(None, words))

    def _size(self, at: int, end: int) -> float:
        while at < end - 1 and self.text[at].isspace():  # PDFium's own spaces have no font
            at += 1
        _matrix(self._handle, at, self._floats)
        scale = math.hypot(self._numbers[2], self._numbers[3])
        return float(abs(_font_size(self._handle, at)) * scale) or 1.0

    def _is_bold(self, at: int) -> bool:
        if not _font_info(self._handle, at, self._name, _NAME_SIZE, None):
            return False
        return _is_bold_font(self._name.value)

    def _cells(self, start: int, end: int, size: float) -> list[Cell]:
        """Part a line at its wide gaps. One that has none gives no cells."""
        cells: list[Cell] = []
        first, last, left, right = start, start, 0.0, 0.0
        for word in _WORD.finditer(self.text, start, end):
            begin, stop = word.span()
            box = self._box(begin)
            if begin == start:
                left = box[0]
            elif box[0] - right > _GAP * size:
                cells.append(Cell(self._text(first, last), left, right))
                first, left = begin, box[0]
            last, right = stop, (box if stop - begin == 1 else self._box(stop - 1))[2]
        return cells and [*cells, Cell(self._text(first, last), left, right)]
