"""The index on Milvus: a collection for each level of keywords, and one for each vector space."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eagle_rag.chunk_keys import content_of
from eagle_rag.index.milvus_connection import Among, Connection
from eagle_rag.index.milvus_database import TEXT_BYTES, MilvusDatabase, Shape
from eagle_rag.index.protocol import LEVELS, Entry, Match, Scores, Within

_CALL_BYTES = 4_000_000
_MOST_HITS = 16_384  # Milvus's limit
# Nodes of the graph to keep in sight, for each hit. Those that a filter rules out count too.
_BREADTH, _BREADTH_IN_A_FEW = 4, 16


class MilvusIndex:
    keeps_deleted_terms = False

    def __init__(self, database: MilvusDatabase) -> None:
        self._database = database
        self._options = {"timeout": database.timeout, "consistency_level": "Strong"}

    def put_terms(self, kb_id: int, entries: Sequence[Entry]) -> None:
        for level, fields in LEVELS.items():
            rows = {
                entry.key: {field: _stored(entry.fields.get(field, "")) for field in fields}
                for entry in entries
                if entry.level == level
            }
            self._put(_collection(level), Shape(fields), kb_id, rows)

    def put_vectors(
        self, collection: str, kb_id: int, keys: Sequence[int], vectors: NDArray[np.float32]
    ) -> None:
        if keys:
            rows = {key: {"vector": vector} for key, vector in zip(keys, vectors, strict=True)}
            self._put(collection, Shape(dimensions=vectors.shape[1]), kb_id, rows)

    def match(self, matches: Sequence[Match], within: Within) -> list[Scores]:
        def find(match: Match) -> Scores:
            if not match.terms:
                return {}
            place = (_collection(match.level), f"{match.field}_bm25")
            found = self._search(*place, _stored(" ".join(match.terms)), within, match.limit)
            return {key: abs(score) for key, score in found.items()}  # Milvus Lite negates them

        with ThreadPoolExecutor(len(matches) or 1) as pool:
            return list(pool.map(find, matches))

    def nearest(
        self, collection: str, vector: NDArray[np.float32], within: Within, limit: int
    ) -> Scores:
        breadth = limit * (_BREADTH if within.only is None else _BREADTH_IN_A_FEW)
        tuning = {"params": {"ef": breadth}}
        return self._search(collection, "vector", vector.tolist(), within, limit, tuning)

    def term_keys(self, level: str, content_ids: Sequence[int]) -> set[int]:
        return self._keys(_collection(level), [Among("content", content_ids)])

    def vector_keys(self, collection: str, kb_id: int, content_ids: Sequence[int]) -> set[int]:
        return self._keys(collection, _conditions(Within([kb_id], content_ids)))

    def content_ids(self) -> set[int]:
        def scan(collection: str, milvus: Connection) -> set[int]:
            found: set[int] = set()
            pages = milvus.client.query_iterator(
                milvus.name_of(collection),
                _MOST_HITS,
                filter="key >= 0",
                output_fields=["key"],
                **self._options,
            )
            with closing(pages):
                while page := pages.next():
                    found.update(content_of(row["key"]) for row in page)
            return found

        found: set[int] = set()
        for name in self._database.collections():
            found |= self._database.use(name, partial(scan, name), set())
        return found

    def delete(self, content_ids: Sequence[int]) -> None:
        for collection in self._database.collections() if content_ids else ():
            self._delete(collection, Among("content", content_ids))

    def drop(self, collection: str, kb_id: int) -> None:
        self._delete(collection, Among("kb", [kb_id]))

    def compact(self) -> None:
        """Milvus compacts, and later removes the old segments, in its own time."""

        def ask(collection: str, milvus: Connection) -> None:
            milvus.client.flush(milvus.name_of(collection), timeout=10 * self._database.timeout)
            milvus.client.compact(milvus.name_of(collection), timeout=self._database.timeout)

        for name in self._database.collections():
            self._database.use(name, partial(ask, name), None)

    def prepare(self) -> None:
        """Make the keyword collections now. A vector space's waits until its length is known."""
        for level, fields in LEVELS.items():
            self._database.ensure_collection(_collection(level), Shape(fields))

    def identity(self) -> str | None:
        return self._database.identity()

    def reset(self) -> None:
        self._database.drop_all()

    def probe(self) -> None:
        self._database.probe()

    def close(self) -> None:
        self._database.close()

    def _put(
        self, collection: str, shape: Shape, kb_id: int, rows: Mapping[int, Mapping[str, Any]]
    ) -> None:
        def upsert(batch: list[dict[str, Any]], milvus: Connection) -> None:
            milvus.client.upsert(milvus.name_of(collection), batch, timeout=self._database.timeout)

        for batch in _batches(kb_id, rows):
            self._database.write(collection, shape, partial(upsert, batch))

    def _search(
        self,
        collection: str,
        field: str,
        query: object,
        within: Within,
        limit: int,
        tuning: Mapping[str, Any] | None = None,
    ) -> Scores:
        def search(milvus: Connection) -> Scores:
            (hits,) = milvus.client.search(
                milvus.name_of(collection),
                [query],
                limit=min(limit, _MOST_HITS),
                anns_field=field,
                search_params=tuning,
                **milvus.filter(_conditions(within)),
                **self._options,
            )
            return dict(zip(hits.ids, hits.distances, strict=True))

        if not within.kb_ids or (within.only is not None and not within.only):
            return {}
        return self._database.use(collection, search, {})

    def _keys(self, collection: str, conditions: Sequence[Among]) -> set[int]:
        def query(milvus: Connection) -> set[int]:
            rows = milvus.client.query(
                milvus.name_of(collection),
                output_fields=["key"],
                **milvus.filter(conditions),
                **self._options,
            )
            return {row["key"] for row in rows}

        return self._database.use(collection, query, set())

    def _delete(self, collection: str, condition: Among) -> None:
        def delete(milvus: Connection) -> None:
            milvus.client.delete(
                milvus.name_of(collection), **milvus.filter([condition]), **self._options
            )

        self._database.use(collection, delete, None)


def _collection(level: str) -> str:
    return f"eagle_text_{level}s"


def _conditions(within: Within) -> list[Among]:
    conditions = [Among("kb", within.kb_ids)]
    if within.only is not None:
        conditions.append(Among("content", list(within.only)))
    if within.without:
        conditions.append(Among("content", within.without, negated=True))
    return conditions


def _batches(kb_id: int, rows: Mapping[int, Mapping[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch, size = [], 0
    for key, values in rows.items():
        batch.append({"key": key, "content": content_of(key), "kb": kb_id, **values})
        size += 50 + 4 * sum(map(len, values.values()))  # bytes, at most, of a letter or a float
        if size > _CALL_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Spelling(dict[int, str]):
    """Milvus's analyser splits at signs and folds case. Spell those with letters that it keeps."""

    def __missing__(self, code: int) -> str:
        sign = chr(code)
        kept = sign in " 0123456789" or (sign.isalpha() and sign == sign.lower() != "q")
        self[code] = sign if kept else f"q{code:x}q"
        return self[code]


_SPELLING = _Spelling()


def _stored(terms: str) -> str:
    text = terms.translate(_SPELLING)
    if len(text.encode()) <= TEXT_BYTES:
        return text
    # Too long for the field: keep one of each term before any that repeats.
    text = " ".join(dict.fromkeys(text.split())) + " " + text
    return text.encode()[:TEXT_BYTES].rpartition(b" ")[0].decode()
