"""What an index must do. It proposes candidates: `retrieval` scores them, and SQL has the truth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Protocol

from eagle_rag.chunk_keys import CONTENT_SHIFT

if TYPE_CHECKING:  # parsers' processes make entries, and most need no numpy
    import numpy as np
    from numpy.typing import NDArray

LEVELS: Mapping[str, tuple[str, ...]] = {
    "chunk": ("words", "headings"),
    "page": ("words",),
    "gram": ("words",),  # a chunk again, in a language that forms compounds
    "document": ("name", "opening"),
}
"""The units that keywords find, and their fields. Each field has its own BM25 statistics."""

Scores = dict[int, float]
"""By key; see eagle_rag.chunk_keys."""


@dataclass(frozen=True, slots=True)
class Entry:
    level: str
    key: int
    fields: Mapping[str, str]  # terms joined by spaces, to be matched exactly as they are
    language: str | None = None  # whose stems they are; an index need not keep it


@dataclass(frozen=True, slots=True)
class Within:
    """The contents that a search may return. It applies before the best are cut."""

    kb_ids: Sequence[int]
    only: Sequence[int] | None = None
    without: Sequence[int] = ()

    def sift(self, found: Scores) -> list[tuple[int, float]]:
        """Those of the scores whose contents are in `only`."""
        import numpy as np

        owners = np.fromiter(found, np.int64, len(found)) >> CONTENT_SHIFT
        return list(compress(found.items(), np.isin(owners, self.only or ()).tolist()))


@dataclass(frozen=True, slots=True)
class Match:
    """Entries that have any of the terms in a field, the best by BM25 first."""

    level: str
    field: str
    terms: Sequence[str]
    limit: int


class Index(Protocol):
    """One namespace's index. Writes replace by key, and are durable and visible on return.

    Every call raises Unavailable("index", …) if it cannot be served. A collection that was never
    written is empty.
    """

    keeps_deleted_terms: bool
    """Whether `compact` removes deleted terms only after every live entry was put again."""

    def put_terms(self, kb_id: int, entries: Sequence[Entry]) -> None: ...

    def put_vectors(
        self, collection: str, kb_id: int, keys: Sequence[int], vectors: NDArray[np.float32]
    ) -> None: ...

    def match(self, matches: Sequence[Match], within: Within) -> list[Scores]:
        """Positive scores for each of the matches."""

    def nearest(
        self, collection: str, vector: NDArray[np.float32], within: Within, limit: int
    ) -> Scores:
        """Cosines of unit vectors."""

    def term_keys(self, level: str, content_ids: Sequence[int]) -> set[int]: ...

    def vector_keys(self, collection: str, kb_id: int, content_ids: Sequence[int]) -> set[int]: ...

    def content_ids(self) -> set[int]:
        """Every content that has an entry or a vector."""

    def delete(self, content_ids: Sequence[int]) -> None:
        """Remove these contents from every level and collection."""

    def drop(self, collection: str, kb_id: int) -> None:
        """Remove one knowledge base's vectors from a collection."""

    def compact(self) -> None:
        """Rewrite what holds deleted entries, so that no trace of them stays."""

    def identity(self) -> str | None:
        """A value that changes when the index is lost and made again; None while there is none."""

    def reset(self) -> None:
        """Throw everything away, even if it cannot be read."""

    def probe(self) -> None: ...

    def prepare(self) -> None:
        """Make now what would otherwise be made on first use."""

    def close(self) -> None:
        """Let go of locks and connections. The next call opens them again."""
