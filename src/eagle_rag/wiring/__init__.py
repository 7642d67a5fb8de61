"""Build the parts that the settings choose, and hand each what it uses.

Building them opens, loads and connects nothing. Only the service and Celery's entry point see this.
"""

from functools import partial
from typing import TYPE_CHECKING

from eagle_rag.access.rights import Access
from eagle_rag.config import Settings
from eagle_rag.records import Results, Scope
from eagle_rag.wiring.parts import Parts, part

if TYPE_CHECKING:
    from eagle_rag.catalog.jobs import Follow
    from eagle_rag.retrieval.search import Query
    from eagle_rag.wiring.searchers import Searchers
    from eagle_rag.wiring.workshop import Workshop


class Wiring(Parts):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, lambda: self.workshop.plan)
        self.shares_searches = False

    @part
    def workshop(self) -> "Workshop":
        from eagle_rag.wiring.workshop import Workshop

        return Workshop(self)

    @part
    def searchers(self) -> "Searchers":
        from eagle_rag.wiring.searchers import Searchers

        return Searchers(self.settings, self.retriever.search)

    @part
    def follow(self) -> "Follow":
        from eagle_rag.catalog import jobs

        return partial(jobs.follow, self.db, lambda: self.workshop.runner.start())

    def search(self, access: Access, query: "Query", scope: Scope) -> Results:
        search = self.searchers if self.shares_searches else self.retriever.search
        return search(access, query, scope)

    def close(self) -> None:
        if "searchers" in vars(self):
            self.searchers.close()
        if "workshop" in vars(self):
            self.workshop.close()
        super().close()
