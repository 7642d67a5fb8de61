"""Run a search: resolve its scope, retrieve, score, load and rerank."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import get_args

from eagle_rag import chunk_keys as keys
from eagle_rag import telemetry
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, scopes
from eagle_rag.catalog.scopes import Resolved
from eagle_rag.catalog.spaces import Spaces
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.errors import BadRequest, Unavailable
from eagle_rag.index import Indexes
from eagle_rag.models import Reranker
from eagle_rag.plugins import Plugins
from eagle_rag.records import Degraded, Hit, Mode, Order, Results, Scope
from eagle_rag.retrieval import close_reading, fusion, notices, ordering, pages, refine, wording
from eagle_rag.retrieval.retrievers import Check, Retrieval
from eagle_rag.retrieval.spotting import Spotter
from eagle_rag.retrieval.wording import Wording

LONGEST_QUERY, MOST_HITS = 4000, 500
_DEPTH, _SPARE, _UNNAMED = 150, 6, 12


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    top_k: int
    mode: Mode
    image: bytes | None
    order: Order = "relevance"
    is_logged: bool = True  # an answer searches many times, and counts once

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise BadRequest("The query must be text.")
        if not self.text.strip() and self.image is None:
            raise BadRequest("The query is blank.")
        if len(self.text) > LONGEST_QUERY:
            raise BadRequest(f"A query may have at most {LONGEST_QUERY:,} characters.")
        if not 1 <= self.top_k <= MOST_HITS:
            raise BadRequest(f"top_k must be from 1 to {MOST_HITS}.")
        for name, value, kind in (("mode", self.mode, Mode), ("order", self.order, Order)):
            if value not in get_args(kind):
                raise BadRequest(f"{name} must be one of {', '.join(get_args(kind))}.")


@dataclass(frozen=True, slots=True)
class RetrieverOrchestrator:
    settings: Settings
    db: Database
    indexes: Indexes
    spaces: Spaces
    reranker: Reranker | None
    plugins: Plugins
    checks: Sequence[Check]
    _pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(128, "retriever"))
    _scopes: scopes.Resolver = field(default_factory=scopes.Resolver)

    def search(self, access: Access, query: Query, scope: Scope) -> Results:
        began = time.monotonic()
        if self.spaces.visual is None and (query.mode == "visual" or query.image is not None):
            raise BadRequest("Visual search needs the setting embedding.visual.provider.")
        if query.mode == "text" and query.image is not None:
            raise BadRequest("A picture cannot be the query in text mode.")
        with self.db.read() as conn:
            resolved = self._scopes.resolve(conn, access, scope)
            is_partial = any(bases.hides_from(access, base) for base in resolved.bases)
            is_partial = is_partial or bases.any_hides_from(conn, access)
        results = Results([]) if resolved.empty else self._search(access, query, resolved, began)
        told = results.notices
        if not (results.hits or results.degraded):
            told = list(notices.of_empty_scope(self.db, access, scope, resolved)) or told
        told = [*told, *notices.of_tags(self.db, scope, resolved)]
        hits = results.hits
        if is_partial:  # BM25 counts words in all documents, and would give them away
            hits = [replace(hit, score=round(1 / rank, 6)) for rank, hit in enumerate(hits, 1)]
        if query.is_logged:
            telemetry.event(
                "query",
                kb_names=[base.name for base in resolved.bases],
                mode=query.mode,
                hits=len(hits),
                degraded=[item.part for item in results.degraded],
                seconds=round(time.monotonic() - began, 4),
            )
        return replace(results, hits=hits, pending=resolved.pending, notices=told)

    def _search(self, access: Access, query: Query, scope: Resolved, began: float) -> Results:
        reranked = self.settings.rerank.candidates if self.reranker else 0
        wanted = max(query.top_k, close_reading.HITS, reranked)
        retrieval = Retrieval(
            self.spaces,
            self.plugins,
            self._pool,
            self.indexes[access.namespace],
            scope.bases,
            scope.within,
            depth=max(_DEPTH, 2 * wanted),
            deadline=began + self.settings.search.timeout,
            subjects=partial(scopes.subjects, self.db, scope),
            own_names=partial(scopes.own_names, self.db, scope),
        )
        degraded = retrieval.degraded
        # A lone surrogate, as a shell can pass, would fail every encoder.
        text = query.text.encode(errors="replace").decode().strip()
        text = text and refine.apply_query_assemble(self.plugins, text, degraded)
        found, phrases = self._retrieve(retrieval, query, text), wording.phrases(text)
        naming, spotter = found.documents.naming, Spotter(text, Wording.of(scope.bases))
        hits = self._load(scope, found, wanted, text)
        hits = close_reading.with_mentions(naming, spotter, hits) if naming.groups else hits
        hits = close_reading.rescored(naming.rest, spotter, hits)
        if self.reranker and text:
            try:
                hits = refine.by_model(self.reranker, self.settings.rerank, text, hits)
            except Unavailable as error:
                degraded.append(Degraded(error.part, error.reason))
        hits = ordering.final(hits, naming.groups, phrases, query.order)
        told = list(notices.of_query(text, found, scope, spotter, hits))
        hits = refine.rerank(self.plugins, text, hits, degraded)[: query.top_k]
        hits = [replace(hit, matched=spotter.matched(hit)) for hit in hits]
        return Results(hits, list(dict.fromkeys(degraded)), notices=told, names=naming.names)

    def _retrieve(self, retrieval: Retrieval, query: Query, text: str) -> fusion.Findings:
        degraded, look = retrieval.degraded, None
        if self.spaces.visual and query.mode != "text":
            look = text if query.image is None else query.image
        elif query.mode == "hybrid":
            degraded.append(Degraded("visual", "embedding.visual.provider is not set"))
        found = retrieval.run(text if query.mode != "visual" else None, look, self.checks)
        if found is None:
            cause = next((item for item in degraded if item.part == "index"), degraded[-1])
            raise Unavailable(cause.part, cause.reason)
        return found

    def _load(self, scope: Resolved, found: fusion.Findings, wanted: int, text: str) -> list[Hit]:
        """The best hits, the best outside the named documents, and any with a quoted phrase."""
        hits: list[Hit] = []
        with self.db.read() as conn:
            if scope.unfinished and found.keywords:
                matched = set(map(keys.content_of, found.keywords.wide[0].scores))
                found.unembedded = scopes.unembedded(conn, matched)
            scores, cosines = pages.lifted(fusion.fuse(found), text), found.cosines
            best = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
            best = ordering.by_turns(best, found.documents.naming.groups, keys.content_of)
            while best and len(hits) < wanted:  # again only where the index was stale
                count = wanted - len(hits) + (_SPARE if hits else 0)
                some = {key: scores[key] for key in best[:count]}
                hits += scopes.load(conn, scope, some, cosines)
                best = best[count:]
            if (naming := found.documents.naming).groups:
                others = (key for key in best if not naming.fit(keys.content_of(key)))
                some = {key: scores[key] for key in islice(others, _UNNAMED)}
                hits += scopes.load(conn, scope, some, cosines)
                best = [key for key in best if key not in some]
            if quoted := set(found.keywords.quoted if found.keywords else ()):
                rest = {key: scores[key] for key in best if key in quoted}
                more = scopes.load(conn, scope, rest, cosines)
                phrases = wording.phrases(text)
                hits += (hit for hit in more if ordering.phrases_held(phrases, hit))
        return hits
