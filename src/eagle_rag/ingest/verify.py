"""The last step: a document is ready only when the index has every one of its chunks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from eagle_rag import keys, steps
from eagle_rag.catalog import bases, spaces
from eagle_rag.errors import Unavailable
from eagle_rag.ingest import entries, stored, vectors
from eagle_rag.ingest.embed import layer_of
from eagle_rag.parts import Parts
from eagle_rag.tasks.work import Work
from eagle_rag.terms import STOP_WORDS, words

_SLICE = 20_000
_KEYWORDS, _KEYWORD_CHUNKS = 8, 30


@dataclass(frozen=True, slots=True)
class Gaps:
    """What the index lacks of some rows."""

    pages: set[int]
    labels: set[int]
    vectors: list[tuple[spaces.Space, list[entries.Row]]]
    pictures: list[entries.Row]

    def __bool__(self) -> bool:
        return bool(self.pages or self.labels or self.vectors or self.pictures)


def verify_index(parts: Parts, work: Work) -> None:
    base = bases.by_id(parts.db, work.leases[0].kb_id)
    rows, ended, begun, keywords = [], [], [], {}
    for lease in work.leases:
        first, last = keys.span(lease.content_id)
        found = whole_pages(parts, lease.cursor["next"] if lease.cursor else first, last, _SLICE)
        typed = layer_of(lease) == keys.Layer.TYPED
        own = [row for row in found if (keys.layer_of(row.key) == keys.Layer.TYPED) == typed]
        rows += own
        if not lease.cursor:
            keywords[lease.content_id] = _keywords(own[:_KEYWORD_CHUNKS])
        if len(found) < _SLICE:
            ended.append(lease)
        else:
            begun.append((lease, found[-1].key + 1))
    fresh = mend(parts, base, rows, work.check)
    with parts.ledger.fenced(work.leases, exclusive=True) as conn:
        vectors.save(conn, fresh)
        stored.upsert_document_keywords(conn, keywords)
        for lease, key in begun:
            parts.ledger.advance(conn, [lease], steps.VERIFY.name, cursor={"next": key})
        # If a change of model began meanwhile, it may have passed these chunks by.
        if bases.by_id(parts.db, base.id).next_encoder == base.next_encoder:
            parts.ledger.finish(conn, ended)
        else:
            parts.ledger.advance(conn, ended, steps.VERIFY.name)


def whole_pages(parts: Parts, first: int, last: int, about: int) -> list[entries.Row]:
    """The first rows of a range of keys, and the rest of their last page."""
    with parts.db.read() as conn:
        rows = stored.rows_between(conn, first, last, about)
        if len(rows) == about:
            end = keys.page_key(rows[-1].key) + keys.POSITIONS - 1
            rows += stored.rows_between(conn, rows[-1].key + 1, end)
    return rows


def gaps(parts: Parts, base: bases.Base, rows: Sequence[entries.Row]) -> Gaps:
    index = parts.index(base.namespace)
    ids = list({keys.content_of(row.key) for row in rows})
    texts = {row.key for row in rows if row.kind != "picture"}
    pages = set(map(keys.page_key, texts - index.term_keys("chunk", ids)))
    pages |= set(map(keys.page_key, texts)) - index.term_keys("page", ids)
    labelled = set(map(keys.content_of, index.term_keys("document", ids)))

    def lacking(collection: str, among: Sequence[entries.Row]) -> list[entries.Row]:
        present = index.vector_keys(collection, base.id, ids) if among else set()
        return [row for row in among if row.key not in present]

    absent = [(s, lacking(s.collection, found)) for s, found in vectors.members(parts, base, rows)]
    pictures = []
    if parts.visual_encoder:
        collection = spaces.collection_name(spaces.VISUAL, parts.visual_encoder.identity)
        pictures = lacking(collection, [row for row in rows if row.kind == "picture"])
    labels = set(map(keys.content_of, texts)) - labelled
    return Gaps(pages, labels, [(space, found) for space, found in absent if found], pictures)


def mend(
    parts: Parts, base: bases.Base, rows: Sequence[entries.Row], check: Callable[[], None]
) -> vectors.Fresh:
    """Write what the index lacks of these whole pages, from what the database has."""
    found = gaps(parts, base, rows)
    if not found:
        return []
    fresh = fill_gaps(parts, base, rows, found, check)
    left = gaps(parts, base, rows)
    if left.pages or left.vectors:
        raise Unavailable("index", "it does not return what was written to it")
    return fresh


def fill_gaps(
    parts: Parts,
    base: bases.Base,
    rows: Sequence[entries.Row],
    found: Gaps,
    check: Callable[[], None],
) -> vectors.Fresh:
    index = parts.index(base.namespace)
    missing = entries.text_entries(row for row in rows if keys.page_key(row.key) in found.pages)
    index.put_terms(base.id, missing + stored.document_entries(parts, list(found.labels)))
    _restore_pictures(parts, base, found.pictures)
    return [
        item
        for space, its in found.vectors
        for item in vectors.fill(parts, base, space, its, check)
    ]


def _restore_pictures(parts: Parts, base: bases.Base, rows: Sequence[entries.Row]) -> None:
    if rows and parts.visual_encoder:
        identity = parts.visual_encoder.identity
        known = vectors.saved(parts.db, identity, [row.digest for row in rows])
        if rows := [row for row in rows if row.digest in known]:  # the rest are another model's
            parts.index(base.namespace).put_vectors(
                spaces.collection_name(spaces.VISUAL, identity),
                base.id,
                [row.key for row in rows],
                vectors.unpacked([known[row.digest] for row in rows]),
            )


def _keywords(rows: Sequence[entries.Row]) -> list[str]:
    counts = Counter(words(" ".join(row.text for row in rows))).most_common()
    repeated = (word for word, count in counts if count > 1 and word not in STOP_WORDS)
    return list(islice((w for w in repeated if 3 < len(w) < 30 and w.isalpha()), _KEYWORDS))
