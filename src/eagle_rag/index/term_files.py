"""One level's keyword index, on tantivy: one process writes, and any may read."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from eagle_rag import chunk_keys as keys
from eagle_rag.index.protocol import LEVELS, Entry, Match, Scores, Within

_HEAP, _MANY = 64_000_000, 1500


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_integer_field("key", indexed=True, fast=True)
    builder.add_integer_field("content", indexed=True, fast=True)
    builder.add_text_field("kb", tokenizer_name="raw", index_option="basic")
    for field in sorted({field for fields in LEVELS.values() for field in fields}):
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="freq")
    return builder.build()


_SCHEMA = _schema()


@dataclass(frozen=True, slots=True)
class _View:
    stamp: tuple[int, int]
    searcher: tantivy.Searcher
    kb_ids: frozenset[int]

    def keys(self, query: Query, limit: int) -> Scores:
        hits = self.searcher.search(query, limit, count=False).hits
        found = self.searcher.fast_field_values("key", [address for _, address in hits])
        return dict(zip(found, (score for score, _ in hits), strict=True))  # type: ignore[arg-type]


class TermFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._commit = folder, folder / "meta.json"
        self._writer: tantivy.IndexWriter | None = None
        self._view: _View | None = None

    def put(self, kb_id: int, entries: Sequence[Entry]) -> None:
        with self._writing() as writer:
            writer.delete_documents_by_query(_any_of("key", [entry.key for entry in entries]))
            for entry in entries:
                document = tantivy.Document()
                document.add_integer("key", entry.key)
                document.add_integer("content", keys.content_of(entry.key))
                document.add_text("kb", str(kb_id))
                for field, terms in entry.fields.items():
                    document.add_text(field, terms)
                writer.add_document(document)

    def delete(self, content_ids: Sequence[int]) -> None:
        if self.keys(content_ids):
            with self._writing() as writer:
                writer.delete_documents_by_query(_any_of("content", content_ids))

    def match(self, match: Match, within: Within) -> Scores:
        view = self.view()
        if view is None or not match.terms:
            return {}
        query = Query.boolean_query(
            [(Occur.Should, Query.term_query(_SCHEMA, match.field, t, "freq")) for t in match.terms]
        )
        # A filter of many contents costs more than looking deeper and sifting, if that is enough.
        for depth in (4 * match.limit, 40 * match.limit) if len(within.only or ()) > _MANY else ():
            found = view.keys(query, depth)
            kept = within.sift(found)
            if len(kept) >= match.limit or len(found) < depth:
                return dict(kept[: match.limit])
        # A bare union lets tantivy skip most of each list, so add only the filters that matter.
        filters = []
        if within.only is not None:
            filters.append((Occur.Must, _any_of("content", within.only)))
        elif not view.kb_ids <= set(within.kb_ids):
            filters.append((Occur.Must, _any_of("kb", map(str, within.kb_ids))))
        if within.without:
            filters.append((Occur.MustNot, _any_of("content", within.without)))
        if filters:
            query = Query.boolean_query([(Occur.Must, query), *filters])
        return view.keys(query, match.limit)

    def keys(self, content_ids: Sequence[int] | None) -> set[int]:
        view = self.view()
        query = Query.all_query() if content_ids is None else _any_of("content", content_ids)
        count = view.searcher.search(query, 1).count if view else 0  # type: ignore[attr-defined]
        return set(view.keys(query, count)) if view and count else set()

    def view(self) -> _View | None:
        """The latest commit, opened again only when another has been made."""
        try:
            status = self._commit.stat()
        except FileNotFoundError:
            return None
        view, stamp = self._view, (status.st_ino, status.st_mtime_ns)
        if view is None or view.stamp != stamp:
            searcher = self._open().searcher()
            kb_ids = frozenset(int(term) for term, _ in searcher.terms_with_prefix("kb", ""))
            view = self._view = _View(stamp, searcher, kb_ids)
        return view

    def compact(self) -> None:
        """Remove the segments that have no live entry. tantivy has no call that merges others."""
        if self.view():
            self.close()  # and so wait for merges
            with self._writing() as writer:
                writer.garbage_collect_files()

    def close(self) -> None:
        writer, self._writer, self._view = self._writer, None, None
        if writer:
            with suppress(ValueError):  # a merge that fails loses nothing
                writer.wait_merging_threads()

    def _open(self) -> tantivy.Index:
        index = tantivy.Index(_SCHEMA, str(self._folder))
        index.config_reader("manual")
        return index

    @contextmanager
    def _writing(self) -> Iterator[tantivy.IndexWriter]:
        if self._writer is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._writer = self._open().writer(_HEAP, 1)
        try:
            yield self._writer
            self._writer.commit()
        except BaseException:
            self.close()  # a writer that has failed once stays broken
            raise
        self._view = None  # two commits can share a file time


def _any_of(field: str, values: Iterable[int | str]) -> Query:
    return Query.const_score_query(Query.term_set_query(_SCHEMA, field, list(values)), 0)
