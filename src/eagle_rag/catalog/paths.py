"""Sources as paths: a file's on disk, or an item's below an address."""

import os
from collections.abc import Collection, Iterator


def is_on_disk(source: str) -> bool:
    return os.path.isabs(source)  # noqa: PTH117 (for every document)


def prefix_of(place: str) -> str:
    separator = os.sep if is_on_disk(place) else "/"
    return place.rstrip(separator) + separator


def and_above(path: str) -> Iterator[str]:
    """A path, and each folder that it lies in."""
    while True:
        yield path
        if (above := os.path.dirname(path)) == path:  # noqa: PTH120 (for every document)
            return
        path = above


def lies_in(path: str, places: Collection[str]) -> bool:
    return bool(places) and any(place in places for place in and_above(path))
