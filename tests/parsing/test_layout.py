"""Layout is guesswork, but no guess may lose a word."""

import itertools
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from eagle_rag.parsing import paragraphs, tables
from eagle_rag.parsing.chunks import Chunker
from eagle_rag.parsing.layout import Cell, Line, in_reading_order
from eagle_rag.parsing.recognition.order import arranged

_SHAPES = [
    "{}",
    "({})",
    "$ {}",
    "Title {}",
    "and so the sentence runs on {}",
    "{}. ",
    "$",
    "%",
    "•",
]
_cells = st.lists(st.tuples(st.integers(0, 60), st.sampled_from(_SHAPES)), min_size=1, max_size=4)
_lines = st.tuples(
    st.sampled_from([-40, -12, 0, 12, 12, 12, 30]),
    st.sampled_from([0, 0, 100, 300]),
    st.booleans(),
    _cells,
)


def marks_in(blocks):
    return set(re.findall(r"7\d{4}", " ".join(p.text for p in Chunker().feed(blocks).passages)))


@settings(max_examples=300)
@given(st.lists(_lines, max_size=25), st.sampled_from([in_reading_order, arranged]))
def test_lines_on_a_page(drawn, order):
    numbers, lines, marks, top = itertools.count(70_000), [], set(), 0
    for step, left, bold, parts in drawn:
        top, cells = top + step, []
        for gap, shape in parts[: 1 if order is arranged else None]:
            text = shape.format(next(numbers)).strip()
            cells.append(Cell(text, left + gap, left := left + gap + 5 * len(text)))
            marks.update(re.findall(r"\d+", text))
        lines.append(Line("", 0, top, 0, top + 11, 10, bold).of(cells))
    blocks = paragraphs.blocks_of(order(lines), 1, paragraphs.Style(10), lambda box: box)
    assert marks_in(blocks) == marks


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(["", "", "{}", "Name {}", None]), max_size=7), max_size=14)
)
def test_cells_in_a_grid(shapes):
    numbers = itertools.count(70_000)
    rows = [
        [tables.COVERED if shape is None else shape.format(next(numbers)) for shape in row]
        for row in shapes
    ]
    marks = set(re.findall(r"\d+", str(rows)))
    assert marks_in(tables.blocks_of(rows, title_level=1)) == marks
