"""What an answer may draw on: the documents in one caller's scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from eagle_rag.catalog.documents import Documents
from eagle_rag.records import Hit, Results, Scope, Table

_REACH = 2  # chunks on either side of a hit, over which its table is followed


@dataclass(frozen=True, slots=True)
class Library:
    documents: Documents
    scope: Scope
    find: Callable[[str, int, Scope], Results]

    def search(self, text: str, top_k: int) -> Results:
        return self.find(text, top_k, self.scope)

    def pages_with(self, document_id: str, figure: str) -> int:
        hits = self.find(f'"{figure}"', 10, replace(self.scope, document_ids=[document_id])).hits
        return len({hit.page for hit in hits if figure in hit.text})

    def tables(self, hits: Sequence[Hit]) -> list[tuple[int, Table]]:
        """The tables that the hits lie in, each after the rank of its best hit."""
        ranks = {hit.chunk_id: rank for rank, hit in enumerate(hits) if "|" in hit.text}
        found = self.documents.tables_around(list(ranks), _REACH) if ranks else ()
        ranked = [(min(ranks[id] for id in t.chunk_ids if id in ranks), t.table) for t in found]
        return sorted(ranked, key=lambda pair: pair[0])
