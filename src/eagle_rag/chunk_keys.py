"""A chunk's key: one integer that holds its content, page, layer and position.

Keys sort in reading order, a content's keys form one range, and any index can tell a chunk's
page and content without a look-up.
"""

from enum import IntEnum

CONTENT_SHIFT, PAGE_SHIFT, LAYER_SHIFT = 32, 12, 10
POSITIONS = 1 << LAYER_SHIFT
PAGES = 1 << (CONTENT_SHIFT - PAGE_SHIFT)
# Text without pages is grouped into runs of about a page, numbered from here.
FIRST_RUN = 1 << 16


class Layer(IntEnum):
    """Each is written by its own step, so they never share a key."""

    TYPED = 0
    OCR = 1
    PICTURE = 2


def key(content_id: int, page: int = 0, layer: Layer = Layer.TYPED, position: int = 0) -> int:
    return content_id << CONTENT_SHIFT | page << PAGE_SHIFT | layer << LAYER_SHIFT | position


def span(content_id: int) -> tuple[int, int]:
    """The first and last key that a content can have."""
    return key(content_id), key(content_id + 1) - 1


def content_of(key: int) -> int:
    return key >> CONTENT_SHIFT


def page_of(key: int) -> int:
    return (key >> PAGE_SHIFT) % PAGES


def layer_of(key: int) -> int:
    return key >> LAYER_SHIFT & 3


def page_key(key: int) -> int:
    """The key of the first chunk of the same page and layer."""
    return key >> LAYER_SHIFT << LAYER_SHIFT
