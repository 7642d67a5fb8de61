"""Estimate how many letters a picture shows, at a hundredth of the cost of reading them."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Image

from eagle_rag.records import Box

SIDE = 800  # pixels along the picture; small print still leaves edges

_EDGES_PER_LETTER = 24


def letters(picture: Image, apart_from: Sequence[Box] = ()) -> float:
    """Count sharp edges that rules do not explain, outside some fractions of the picture."""
    grey = np.asarray(picture.convert("L"), dtype=np.int16)
    edges = np.abs(grey[:, 2:] - grey[:, :-2])[:-4] > 40
    edges &= np.abs(grey[4:] - grey[:-4])[:, 1:-1] > 20
    height, width = grey.shape
    for left, top, right, bottom in apart_from:
        rows = slice(max(int(top * height) - 6, 0), max(int(bottom * height) + 2, 0))
        edges[rows, max(int(left * width) - 4, 0) : max(int(right * width) + 2, 0)] = False
    return float(np.count_nonzero(edges)) / _EDGES_PER_LETTER


def outweighs(letters_shown: float, typed: int) -> bool:
    """Whether pictures carry enough of a page's words to be worth seconds of OCR."""
    return letters_shown >= max(20, typed / 2)
