"""Write chunks to the index, and find what it lacks. No passage is embedded twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import bases, chunks, contents, names, vectors
from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.spaces import TEXT, VISUAL, Space, Spaces, collection_name
from eagle_rag.db import Database
from eagle_rag.errors import Unavailable
from eagle_rag.index import Entry, Indexes
from eagle_rag.ingest import about, entries
from eagle_rag.records import ChunkRow, under_heading
from eagle_rag.telemetry import log
from eagle_rag.terms.languages import ENGLISH, language_of

Rows = Sequence[ChunkRow]
BySpace = Sequence[tuple[Space, Rows]]
Check = Callable[[], None]  # raises if the work is to stop
_BETWEEN_CHECKS = 64


@dataclass(frozen=True, slots=True)
class Gaps:
    """What the index lacks of some rows."""

    pages: set[int]
    labels: set[int]  # contents that cannot be found by their names
    vectors: BySpace
    pictures: Rows

    def __bool__(self) -> bool:
        return bool(self.pages or self.labels or self.vectors or self.pictures)


@dataclass(frozen=True, slots=True)
class Indexer:
    db: Database
    indexes: Indexes
    spaces: Spaces

    def put_terms(self, base: Base, made: Sequence[Entry], labelled: Mapping[int, Rows]) -> None:
        """Write keyword entries, and those that find contents by their names and first words.

        `labelled` has each content's first rows, if the database does not have them yet.
        """
        labels, abouts = [], {}
        with self.db.read() as conn:
            for item, its_names in names.names_of(conn, labelled).items():
                first = labelled[item] or chunks.between(conn, *keys.span(item), about.CHUNKS)
                some = (row for row in first[: entries.OPENING_CHUNKS] if row.text)
                opening = " ".join(f"{row.section} {row.text}" for row in some)
                language = (not any(row.lines for row in first) and language_of(opening)) or ENGLISH
                found = abouts[item] = about.of(first, its_names, language)
                labels.append(entries.document_entry(item, its_names, opening, language, found))
        # A query is stemmed for each language of its knowledge base, so record those first.
        languages = {entry.language for entry in (*made, *labels) if entry.language}
        if abouts or not languages <= set(base.languages):
            with self.db.exclusive(base.id) as conn:
                bases.add_languages(conn, base.id, languages)
                contents.update(conn, {item: {"about": asdict(it)} for item, it in abouts.items()})
        self.indexes[base.namespace].put_terms(base.id, [*made, *labels])

    def rewrite_terms(self, base: Base, rows: Rows) -> None:
        """Write the keyword entries of whole pages, whether or not the index has them."""
        made = entries.text_entries(row for row in rows if row.kind != "picture")
        self.put_terms(base, made, {keys.content_of(row.key): () for row in rows})

    def by_space(self, base: Base, rows: Rows) -> BySpace:
        """Each text space, with those of the rows that belong in it."""
        texts = [row for row in rows if row.kind != "picture"]
        found = [(space, texts) for space in self.spaces.written(base, TEXT)] if texts else []
        for purpose in sorted({row.collection for row in texts if row.collection}):
            its_rows = [row for row in texts if row.collection == purpose]
            try:
                found += [(space, its_rows) for space in self.spaces.written(base, purpose)]
            except Unavailable as error:
                log.warning("%s; skipped, and searches will say so", error)
        return found

    def embed(self, base: Base, groups: BySpace, check: Check) -> vectors.Unsaved:
        """Put the rows' vectors into the index, embedding those that the database lacks."""
        new: vectors.Unsaved = {}
        for space, rows in groups:
            known = self.saved(space.encoder.identity, rows)
            wanted = list({row.digest: row for row in rows if row.digest not in known}.values())
            made: dict[str, bytes] = {}
            for start in range(0, len(wanted), _BETWEEN_CHECKS):
                check()
                some = wanted[start : start + _BETWEEN_CHECKS]
                found = space.encoder.encode([under_heading(row.section, row.text) for row in some])
                made |= zip((row.digest for row in some), map(packed, found), strict=True)
            self.put_vectors(base, space.collection, rows, known | made)
            new |= vectors.unsaved(space.encoder.identity, made)
        return new

    def put_vectors(
        self, base: Base, collection: str, rows: Rows, known: Mapping[str, bytes]
    ) -> None:
        if rows := [row for row in rows if row.digest in known]:
            matrix = unpacked([known[row.digest] for row in rows])
            index = self.indexes[base.namespace]
            index.put_vectors(collection, base.id, [row.key for row in rows], matrix)

    def saved(self, identity: str, rows: Rows) -> dict[str, bytes]:
        return vectors.saved(self.db, identity, (row.digest for row in rows)) if rows else {}

    def keep_encoder(self, base: Base) -> None:
        """Tie a knowledge base to its model, once that model has proved to work."""
        if base.encoder is None:
            with self.db.exclusive(base.id) as conn:
                bases.keep_encoder(conn, base.id, self.spaces.encoders.record())

    def gaps(self, base: Base, rows: Rows) -> Gaps:
        index = self.indexes[base.namespace]
        ids = list({keys.content_of(row.key) for row in rows})
        texts = {row.key for row in rows if row.kind != "picture"}
        pages = set(map(keys.page_key, texts - index.term_keys("chunk", ids)))
        pages |= set(map(keys.page_key, texts)) - index.term_keys("page", ids)
        labelled = set(map(keys.content_of, index.term_keys("document", ids)))

        def lacking(collection: str, among: Rows) -> Rows:
            present = index.vector_keys(collection, base.id, ids) if among else set()
            return [row for row in among if row.key not in present]

        absent = [(s, lacking(s.collection, its)) for s, its in self.by_space(base, rows)]
        pictures: Rows = []
        if visual := self.spaces.visual:
            collection = collection_name(VISUAL, visual.identity)
            pictures = lacking(collection, [row for row in rows if row.kind == "picture"])
        labels = set(map(keys.content_of, texts)) - labelled
        return Gaps(pages, labels, [(space, its) for space, its in absent if its], pictures)

    def restorable(self, base: Base, rows: Rows) -> Gaps:
        """The gaps that the database can fill with no embedding."""

        def with_vectors(identity: str, among: Rows) -> Rows:
            known = self.saved(identity, among)
            return [row for row in among if row.digest in known]

        found, visual = self.gaps(base, rows), self.spaces.visual
        texts = [(space, with_vectors(space.encoder.identity, its)) for space, its in found.vectors]
        pictures = with_vectors(visual.identity, found.pictures) if visual else []
        return replace(found, vectors=[(s, its) for s, its in texts if its], pictures=pictures)

    def fill(self, base: Base, rows: Rows, gaps: Gaps, check: Check) -> vectors.Unsaved:
        missing = entries.text_entries(row for row in rows if keys.page_key(row.key) in gaps.pages)
        self.put_terms(base, missing, dict.fromkeys(gaps.labels, ()))
        if visual := self.spaces.visual:  # pictures with no saved vector are another model's
            known = self.saved(visual.identity, gaps.pictures)
            self.put_vectors(base, collection_name(VISUAL, visual.identity), gaps.pictures, known)
        return self.embed(base, gaps.vectors, check)

    def mend(self, base: Base, rows: Rows, check: Check) -> vectors.Unsaved:
        """Write what the index lacks of these whole pages, and see that it then has them."""
        if not (found := self.gaps(base, rows)):
            return {}
        new, left = self.fill(base, rows, found, check), self.gaps(base, rows)
        if left.pages or left.vectors:
            raise Unavailable("index", "it does not return what was written to it")
        return new


def packed(vector: NDArray[np.float32]) -> bytes:
    return vector.astype("<f2").tobytes()


def unpacked(data: Sequence[bytes]) -> NDArray[np.float32]:
    return np.frombuffer(b"".join(data), "<f2").reshape(len(data), -1).astype(np.float32)
