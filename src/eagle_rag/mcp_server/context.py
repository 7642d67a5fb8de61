"""What a tool knows of its call."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from eagle_rag.mcp_server.resilience import Cache
from eagle_rag.records import Order, Results, Scope
from eagle_rag.service import EagleRAG
from eagle_rag.tools.library import Library, Row, lean


@dataclass(frozen=True)
class Call:
    rag: EagleRAG  # as the caller may see it
    remote: bool
    cache: Cache
    cancel: threading.Event = field(default_factory=threading.Event)

    @cached_property
    def library(self) -> Library:
        """All that the caller may see."""
        whole = self.rag.library(Scope(sorted(self.rag.kbs.names())))
        room = self.rag.settings.mcp.result_chars
        return replace(whole, find=self._find, room=room, is_bound=False)

    def fit(self, rows: Iterable[Row]) -> Sequence[Row]:
        """The first rows that `mcp.result_chars` has room for, without empty fields."""
        return self.library.fit(map(lean, rows))

    def _find(self, query: str, top_k: int, scope: Scope, order: Order) -> Results:
        key = (
            repr((query, top_k, order, scope)),
            self.rag.access,
            *self.rag.kbs.versions(scope.kb_names),
        )
        search = partial(self.rag.search, query, top_k=top_k, scope=scope, order=order)
        return self.cache.through(key, search)
