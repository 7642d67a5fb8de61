"""What a tool or an answer may draw on: the documents that one caller may see, within one scope."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic_core import to_json

from eagle_rag.catalog import layouts
from eagle_rag.catalog.documents import Documents
from eagle_rag.errors import BadRequest, NotFound
from eagle_rag.records import Chunk, ChunkRow, Document, Hit, Order, Results, Scope, Table

Row = dict[str, Any]
R = TypeVar("R", bound=Row)
_REACH = 3  # chunks on either side of a hit, over which its table is followed


class Quotable(Row):
    """A part of a result that an answer can cite."""

    def __init__(self, hit: Hit, shown: Row) -> None:
        super().__init__(lean(shown))
        self.hit = hit


@dataclass(frozen=True, slots=True)
class Picture:
    data: bytes
    media_type: str
    page: Hit


@dataclass(frozen=True, slots=True)
class Library:
    documents: Documents
    find: Callable[[str, int, Scope, Order], Results]
    image: Callable[[str, int, str | None], bytes]  # of a document's page, or of a picture in it
    scope: Scope
    room: int = 20_000  # characters in a tool's result
    is_bound: bool = True  # if not, a tool's arguments choose the scope of its search
    seen: dict[str, list[str]] = field(default_factory=dict)  # what it gave out, by document

    def note(self, of: Document | Hit, *texts: str) -> None:
        self.seen.setdefault(of.document_id, []).extend(
            (of.name, of.title or "", of.subject or "", *texts)
        )

    def search(self, text: str, top_k: int) -> Results:
        return self.find(text, top_k, self.scope, "relevance")

    def within(self, asked: Scope, named: Sequence[str] | None, kb_name: str | None) -> Scope:
        """Whatever is asked for, a bound scope only narrows."""
        scope = self.scope if self.is_bound else asked
        if named is None or (self.is_bound and not named):
            return scope
        found = [self.document(given, kb_name) for given in named]
        bases = scope.kb_names or sorted({document.kb_name for document in found})
        return replace(scope, kb_names=bases, document_ids=[item.document_id for item in found])

    def document(self, given: str, kb_name: str | None = None) -> Document:
        """Models pass whatever they saw: an id, a source or its end, a name or a part of one."""
        scope = (
            replace(self.scope, kb_names=[kb_name]) if kb_name and not self.is_bound else self.scope
        )
        if scope.document_ids is None or given in scope.document_ids:
            for found in self.documents.list(replace(self.scope, document_ids=[given])).items:
                return found
        path = given.replace("\\", "/").removeprefix("./")
        is_allowed = scope.sources is None or given in scope.sources
        sourced = self.documents.list(replace(scope, sources=[given] * is_allowed)).items
        named = self.documents.list(scope, name=path.rpartition("/")[2], limit=5000).items
        matches = (
            sourced
            or [item for item in named if item.name.casefold() == given.casefold()]
            or [item for item in named if item.source.replace("\\", "/").endswith(f"/{path}")]
            or [item for item in named if given.casefold() in item.name.casefold()]
        )
        if not matches:
            raise NotFound(f"There is no document {given!r}. list_documents shows them.")
        if len(matches) > 1:
            choices = "; ".join(f"{d.document_id} ({d.kb_name}: {d.source})" for d in matches[:5])
            raise BadRequest(f"Several documents match {given!r}. Give an id: {choices}")
        return matches[0]

    def fit(self, rows: Iterable[R]) -> Sequence[R]:
        """The first rows that there is room for."""
        kept: list[R] = []
        room = self.room
        for row in rows:
            room -= len(to_json(row).decode())
            if room < 0 and kept:
                break
            kept.append(row)
        return kept

    def listed(self, what: str, rows: Iterable[Row], offset: int, total: int) -> Row:
        end = offset + len(kept := self.fit(rows))
        return {what: kept, "total": total, **({"next_offset": end} if end < total else {})}

    def pages_with(self, document_id: str, figure: str) -> int:
        scope = replace(self.scope, document_ids=[document_id])
        hits = self.find(f'"{figure}"', 10, scope, "relevance").hits
        return len({hit.page for hit in hits if figure in hit.text})

    def tables(self, hits: Sequence[Hit]) -> list[tuple[int, Table]]:
        """The tables that the hits lie in, each after the rank of its best hit."""
        ranks = {hit.chunk_id: rank for rank, hit in enumerate(hits) if "|" in hit.text}
        found = layouts.around(self.documents.near(list(ranks), _REACH)) if ranks else ()
        ranked = [(min(ranks[id] for id in t.chunk_ids if id in ranks), t.table) for t in found]
        return sorted(ranked, key=lambda pair: pair[0])


def as_hit(of: Document | Hit, row: Chunk | ChunkRow | None = None) -> Hit:
    """A chunk of a document as a search would give it; with no chunk, the document as a whole."""
    own = pick(of, "document_id", "name", "source", "kb_name", "title", "subject", "period", "url")
    if row is None:
        return Hit(**own, page=None, section="", text="", score=0)
    lines = row.lines and (row.lines[0], row.lines[1])
    place = pick(row, "page", "section", "text", "kind", "boxes")
    chunk_id = row.chunk_id if isinstance(row, Chunk) else str(row.key)
    return Hit(**own, **place, score=0, chunk_id=chunk_id, lines=lines)


def lean(row: Row) -> Row:
    return {name: value for name, value in row.items() if value not in (None, "", [], (), {})}


def pick(record: object, *names: str) -> Row:
    return {name: getattr(record, name) for name in names}
