"""Two catalogues: the tags that users give, and the keywords that were found in documents."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag.access.readers import readable
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases
from eagle_rag.catalog.facets import TAG
from eagle_rag.db import Database, schema
from eagle_rag.db.schema import documents, facets
from eagle_rag.db.sql import AnySelect
from eagle_rag.records import Listing


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    documents: int


class Labels:
    """Each list has the most used first."""

    def __init__(self, db: Database, access: Access) -> None:
        self._db, self._access = db, access

    def tags(
        self, kb_names: Sequence[str] | None = None, limit: int | None = 100, offset: int = 0
    ) -> Listing[Label]:
        query = sa.select(facets.c.text).join(documents).where(facets.c.key == TAG)
        return self._counted(query, kb_names, limit, offset)

    def keywords(
        self, kb_names: Sequence[str] | None = None, limit: int | None = 100, offset: int = 0
    ) -> Listing[Label]:
        found = schema.keywords.c
        query = sa.select(found.keyword).join(documents, documents.c.content_id == found.content_id)
        return self._counted(query, kb_names, limit, offset)

    def _counted(
        self, query: AnySelect, kb_names: Sequence[str] | None, limit: int | None, offset: int
    ) -> Listing[Label]:
        name, count = query.selected_columns[0], sa.func.count()
        ids = [base.id for base in bases.named(self._db, self._access, kb_names)]
        query = query.add_columns(count).where(documents.c.kb_id.in_(ids))
        query = query.where(readable(self._access)).group_by(name)
        return self._db.page(query.order_by(count.desc(), name), limit, offset, lambda r: Label(*r))
