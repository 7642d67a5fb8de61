"""Run the PP-OCR networks that come in RapidOCR's wheel: one finds lines, one reads them.

Their time grows with the pixels that they are given, so each gets as few as it needs.
"""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnxruntime

from eagle_rag.parsing.recognition import integers, trimming
from eagle_rag.parsing.recognition.editing import Network, open_session

Pixels = np.ndarray[Any, np.dtype[Any]]

SKIPPED = "\ufffd"  # ends the text of a line in which some writing was not read

_SEARCH_PIXELS = 550_000  # of a page in which lines are first looked for
_THINNEST = 4.1  # pixels across the core of a line; under this, lines merge or are missed
_LARGE = 9  # a page whose thinner cores have this many has no fine print
_CLUMP = 2.2  # times the thinner cores, for one that spans several lines
_BAND = 1280  # a longer picture is searched in bands, which bounds the memory
# The height of a line and the width of a letter, in pixels. The network was trained on the larger
# height, but reads nearly as well at half of it. In narrower letters, it drops one of a double.
_GLANCE, _CLOSE_LOOK = (24, 14.5), (48, 15.0)
_SURE, _SURE_LETTER = 0.95, 0.85  # with less confidence, a line or a word gets a closer look
_WARINESS = 3  # times a rival letter's odds, as a closer look at one word costs little
_CRAMPED = 0.8  # of the width wanted; a line whose letters got less is read again

cv2.setNumThreads(1)


@dataclass(frozen=True, slots=True)
class Strip:
    """Where a line lies: its centre, and the direction along it, clockwise from rightwards."""

    x: float
    y: float
    length: float
    height: float
    angle: float


class _Letter(NamedTuple):
    sign: str
    x: int  # pixels from the start of its line
    chance: float


_Letters = list[_Letter]


@cache
def _network(job: str) -> onnxruntime.InferenceSession:
    model = files("rapidocr") / "models" / f"PP-OCRv6_{job}_small.onnx"
    network = Network(model.read_bytes())
    if job == "rec":
        trimming.trim(network)
        integers.quantize_stem(network)
    integers.quantize_products(network)
    return open_session(network.written(network.nodes))


@cache
def _alphabet() -> list[str]:
    listed: str = _network("rec").get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


def _run(job: str, image: Pixels) -> Pixels:
    planes = image[:, :, ::-1].transpose(2, 0, 1)[None].astype(np.float32, order="C")
    result: Pixels = _network(job).run(None, {"x": planes / 127.5 - 1})[0][0]
    return result


def find_lines(image: Pixels) -> list[Strip]:
    height, width = image.shape[:2]
    shorter = min(height, width)
    if shorter < _THINNEST:
        return []
    scale = min(math.sqrt(_SEARCH_PIXELS / (shorter * min(max(height, width), 1.5 * shorter))), 1.5)
    strips, is_fine = _search(image, scale)
    if is_fine and scale < 1.5:
        strips, _ = _search(image, min(scale * 1.8, 2))
    return strips


def _search(image: Pixels, scale: float) -> tuple[list[Strip], bool]:
    """Give the lines found at a scale, and whether some print seems too fine for it."""
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    small = np.pad(
        _resized(image, width, height), ((0, -height % 32), (0, -width % 32), (0, 0)), "edge"
    )
    heat = _heat(small)
    cores = cv2.dilate((heat > 0.3).astype(np.uint8), np.ones((2, 2), np.uint8))
    strips, sides = [], []
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (along, across), degrees = cv2.minAreaRect(outline)
        if across > along:
            along, across, degrees = across, along, degrees + 90
        left, top, wide, high = cv2.boundingRect(outline)
        area = np.s_[top : top + high, left : left + wide]
        if along < 3 or heat[area][cores[area] > 0].mean() < 0.45:
            continue
        sides.append((across, x, y, wide, high))
        across = max(across, 2)
        margin = 1.6 * along * across / (along + across)  # the network marks only a line's core
        sizes = (along + margin) / scale, (across + margin) / scale
        strips.append(Strip(x / scale, y / scale, *sizes, math.radians(degrees)))
    return strips, _is_fine(sides, scale)


def _is_fine(cores: list[tuple[float, float, float, int, int]], scale: float) -> bool:
    """By each core's thickness, centre and sides. A tight table's columns merge into clumps."""
    if not cores:
        return True
    thick, x, y, along, across = np.transpose(cores)
    if across.sum() > along.sum():  # the page lies on its side
        y, along, across = x, across, along
    thin = np.quantile(thick, 0.2)
    clumps = (thick > 1.5 * thin) & (across > _CLUMP * thin) & (along < 3 * across)
    are_abreast = np.diff(np.sort(y[clumps])) < 2 * thin
    # Rows that merge in a picture which was not shrunk have too few pixels to be read.
    return bool(thin < _THINNEST or (are_abreast.any() and thin < _LARGE and scale < 1))


def _heat(image: Pixels) -> Pixels:
    """Give, for each pixel, the chance that it lies in the core of a line."""
    axis = int(image.shape[1] > image.shape[0])
    length, overlap = image.shape[axis], 64
    if length <= _BAND + 2 * overlap:
        return _band_heat(image)
    bands = []
    for start in range(0, length, _BAND):
        first, end = max(start - overlap, 0), min(start + _BAND, length)
        band = image.take(range(first, min(end + overlap, length)), axis)
        bands.append(_band_heat(band).take(range(start - first, end - first), axis))
    return np.concatenate(bands, axis)


def _band_heat(band: Pixels) -> Pixels:
    """What is of one colour is left out: most of a page whose typed text was not drawn."""
    heat = np.zeros(band.shape[:2], np.float32)
    left, top, wide, high = cv2.boundingRect((band != band[0, 0]).any(axis=2).astype(np.uint8))
    if wide:
        drawn = _around(top, high), _around(left, wide)
        heat[drawn] = _run("det", band[drawn])[0]
    return heat


def _around(start: int, length: int) -> slice:
    """With a margin, in the network's steps of 32 pixels."""
    return slice(max((start - 16) // 32, 0) * 32, math.ceil((start + length + 16) / 32) * 32)


class LineReader:
    """Reads the lines of one picture, each squeezed as far as its print allows."""

    def __init__(self, image: Pixels) -> None:
        self._image = image
        self._pitches = deque(
            [0.37], maxlen=5
        )  # of the last lines' letters, in heights of their line

    def cut_out(self, strip: Strip) -> Pixels:
        return _cut_out(self._image, strip)

    def read(self, strip: Strip, *, once: bool = False) -> tuple[str, float]:
        """Give a line's text, and the confidence in it from 0 to 1."""
        line = self.cut_out(strip)
        natural, pitch = min(strip.length / strip.height, 170), statistics.median_low(self._pitches)

        def at(part: Pixels, size: tuple[int, float], least: float = 22) -> _Letters:
            width = natural * part.shape[1] / line.shape[1] * min(max(size[1] / pitch, least), 58)
            return _letters(part, width, size[0])

        found = at(line, _CLOSE_LOOK if once else _GLANCE)
        if not once and len(found) > 8 and _pitch(natural, found) < _CRAMPED * pitch:
            pitch = _pitch(natural, found)
            found = at(line, _GLANCE)
        if not once and _confidence(found) < _SURE:
            found = max(found, at(line, _CLOSE_LOOK, 48), key=_confidence)
        elif not once:
            for first, end in reversed(_doubtful_words(found)):
                left = found[first - 1].x if first else 0
                right = found[end].x if end < len(found) else line.shape[1]
                again = at(line[:, left : max(right, left + 1)], _CLOSE_LOOK)
                if _confidence(again) > _confidence(found[first:end]):
                    found[first:end] = [it._replace(x=it.x + left) for it in again]
        text, confidence = _text(found, line), _confidence(found)
        if confidence > 0.9 and len(text) > 8:
            self._pitches.append(_pitch(natural, found))
        return text, confidence


def _cut_out(image: Pixels, strip: Strip) -> Pixels:
    cos, sin = math.cos(strip.angle), math.sin(strip.angle)
    length, height = max(round(strip.length), 1), max(round(strip.height), 1)
    x = strip.x - cos * length / 2 + sin * height / 2
    y = strip.y - sin * length / 2 - cos * height / 2
    return cv2.warpAffine(
        image,
        np.array([[cos, -sin, x], [sin, cos, y]]),
        (length, height),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _letters(line: Pixels, width: float, height: int) -> _Letters:
    logits = _run("rec", _resized(line, max(math.ceil(width / 8), 6) * 8, height))
    best, alphabet, step = logits.argmax(axis=1), _alphabet(), line.shape[1] / len(logits)
    kept = np.flatnonzero((best != 0) & (best != np.r_[0, best[:-1]]))
    return [
        _Letter(alphabet[best[at]], int((at + 0.5) * step), chance)
        for at, chance in zip(kept, _chances(logits, best, kept), strict=True)
    ]


def _chances(logits: Pixels, best: Pixels, starts: Pixels) -> list[float]:
    """A letter is as sure as its best column, unless another nearly came before the next.

    Where a letter begins or ends is often unsure, so its neighbours and the blank are no rivals.
    """
    tops = logits[np.arange(len(best)), best]
    near = np.flatnonzero(logits > tops[:, None] - 12)  # the rest add nothing
    columns, signs = np.divmod(near, logits.shape[1])
    odds = np.exp(logits[columns, signs] - tops[columns])
    own = np.maximum.reduceat((best != 0) / np.bincount(columns, odds), starts)
    read, latest = np.r_[0, best[starts], 0], np.searchsorted(starts, columns, "right")
    is_rival = (signs != 0) & (signs != read[np.add.outer((-1, 0, 1), latest)]).all(axis=0)
    rivals = np.zeros(len(read))
    np.maximum.at(rivals, latest[is_rival], odds[is_rival])
    return list(np.minimum(own, 1 / (1 + _WARINESS * rivals[1:-1])).tolist())


def _pitch(length: float, letters: _Letters) -> float:
    """A Chinese character takes three bytes, and needs about twice the room of a letter."""
    text = _joined(letters)
    return 2 * length / max(len(text) + len(text.encode()), 1)


def _confidence(letters: _Letters) -> float:
    return statistics.fmean(letter.chance for letter in letters) if letters else 0.0


def _doubtful_words(letters: _Letters) -> list[tuple[int, int]]:
    """Where each begins and ends. An unsure space joins two."""
    sure = (at for at, it in enumerate(letters) if it.sign == " " and it.chance >= _SURE_LETTER)
    gaps = [-1, *sure, len(letters)]
    spans = [(before + 1, after) for before, after in pairwise(gaps)]
    return [(a, b) for a, b in spans if any(it.chance < _SURE_LETTER for it in letters[a:b])]


def _text(letters: _Letters, line: Pixels) -> str:
    # Over letters of another script, the network only keeps silent, and is as sure as ever.
    places = [0, *(letter.x for letter in letters if letter.sign != " "), line.shape[1]]
    margin = line.shape[0] // 2
    is_skipped = any(
        _has_writing(line[:, a + margin : b - margin])
        for a, b in pairwise(places)
        if b - a > 5 * margin
    )
    return _joined(letters) + SKIPPED * is_skipped


def _joined(letters: _Letters) -> str:
    return " ".join("".join(letter.sign for letter in letters).split())


def has_stems(line: Pixels) -> bool:
    """Whether upright strokes recur along a line, as in any script and not in a chart's dashes."""
    grey = line.mean(axis=2)
    height, width = grey.shape
    ink = np.abs(grey - np.median(grey)) > np.ptp(grey) / 3
    stems = cv2.erode(ink.astype(np.uint8), np.ones((max(height // 4, 2), 1), np.uint8))
    count = np.count_nonzero(np.diff(stems.any(axis=0).astype(np.int8)) > 0)
    return bool(count > width / height)


def _has_writing(part: Pixels) -> bool:
    """Whether strokes cross much of a line's height, as those of a rule or of dots do not."""
    grey = part.mean(axis=2)
    dark = grey < (grey.min() + grey.max()) / 2
    crossings = np.count_nonzero(np.diff(dark, axis=1), axis=1)
    return bool(np.ptp(grey) > 60 and np.mean(crossings > 2 * grey.shape[1] / len(grey)) > 0.25)


def _resized(image: Pixels, width: int, height: int) -> Pixels:
    shrinks = width < image.shape[1] and height < image.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)
