"""A list on disk, so that a source of any size takes the same memory."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._batches = 0

    def extend(self, items: Sequence[T]) -> None:
        if items:
            pickle.dump(items, self._file)
            self._batches += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._batches):
            yield from pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
