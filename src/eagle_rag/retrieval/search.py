"""Run a search. A retriever that fails is left out and named; if all fail, so does the search."""

import heapq
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, get_args

from eagle_rag import keys, telemetry
from eagle_rag.catalog import bases, spaces
from eagle_rag.errors import BadRequest, Unavailable
from eagle_rag.index import Index, Within
from eagle_rag.parts import Parts
from eagle_rag.plugins import Plan
from eagle_rag.records import Degraded, Hit, Mode, Results, Scope
from eagle_rag.retrieval import fusion, refine, scope
from eagle_rag.retrieval.fusion import Neighbours

T = TypeVar("T")
LONGEST_QUERY, MOST_HITS = 4000, 500
_DEPTH = 200

Notice = Callable[[Sequence[bases.Base]], Degraded | None]
"""Says why these knowledge bases' results may be incomplete, if they may."""


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    top_k: int
    mode: Mode
    image: bytes | None

    def __post_init__(self) -> None:
        if not self.text.strip() and self.image is None:
            raise BadRequest("The query is blank.")
        if len(self.text) > LONGEST_QUERY:
            raise BadRequest(f"A query may have at most {LONGEST_QUERY:,} characters.")
        if not 1 <= self.top_k <= MOST_HITS:
            raise BadRequest(f"top_k must be from 1 to {MOST_HITS}.")
        if self.mode not in get_args(Mode):
            raise BadRequest(f"mode must be one of {', '.join(get_args(Mode))}.")


class RetrieverOrchestrator:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._pool = ThreadPoolExecutor(128, "retriever")
        self.notices: list[Notice] = []

    def search(self, access: bases.Access, query: Query, limits: Scope) -> Results:
        began, parts = time.monotonic(), self._parts
        if parts.visual_encoder is None and (query.mode == "visual" or query.image is not None):
            raise BadRequest("Visual search needs the setting embedding.visual.provider.")
        if query.mode == "text" and query.image is not None:
            raise BadRequest("A picture cannot be the query in text mode.")
        with parts.db.read() as conn:
            resolved = scope.resolve(conn, access, limits)
        if resolved.empty:
            return Results([], [], resolved.pending)
        deadline = began + parts.settings.search.timeout
        notices = [self._pool.submit(notice, resolved.bases) for notice in self.notices]
        degraded: list[Degraded] = []
        # A lone surrogate, as a shell can pass, would fail every encoder.
        query = replace(query, text=query.text.encode(errors="replace").decode())
        query = replace(query, text=refine.assemble(parts.plugins, query.text, degraded))
        hits = self._retrieve(parts.index(access.namespace), query, resolved, deadline, degraded)
        degraded[:0] = filter(None, [_outcome("index", n, deadline, degraded) for n in notices])
        if hits is None:
            cause = next((item for item in degraded if item.part == "index"), degraded[-1])
            raise Unavailable(cause.part, cause.reason)
        hits = refine.rerank(parts, query.text, hits, degraded)[: query.top_k]
        telemetry.event(
            "query",
            kb_names=[base.name for base in resolved.bases],
            mode=query.mode,
            hits=len(hits),
            degraded=[item.part for item in degraded],
            seconds=round(time.monotonic() - began, 4),
        )
        return Results(hits, list(dict.fromkeys(degraded)), resolved.pending)

    def _retrieve(
        self,
        index: Index,
        query: Query,
        resolved: scope.Resolved,
        deadline: float,
        degraded: list[Degraded],
    ) -> list[Hit] | None:
        """None if every retriever failed."""
        parts, within = self._parts, resolved.within
        wanted = max(query.top_k, parts.settings.rerank.candidates if parts.reranker else 0)
        depth = max(_DEPTH, 2 * wanted)
        textual = query.mode != "visual" and bool(query.text.strip())

        started: list[tuple[str, Future[Neighbours]]] = []
        if textual:
            for plan in [Plan(spaces.TEXT), *refine.plans(parts.plugins, query.text, degraded)]:
                for group in _by_encoder(resolved.bases):
                    narrowed = replace(within, kb_ids=[base.id for base in group])
                    find = partial(
                        self._nearest, index, group[0], plan, query.text, narrowed, depth
                    )
                    main = plan.collection == spaces.TEXT
                    part = "vectors" if main else f"collection:{plan.collection}"
                    started.append((part, self._pool.submit(find)))
        if parts.visual_encoder and query.mode != "text":
            started.append(
                ("visual", self._pool.submit(self._pictures, index, query, within, depth))
            )
        elif query.mode == "hybrid":
            degraded.append(Degraded("visual", "embedding.visual.provider is not set"))

        evidence = None
        if textual:
            keywords = self._pool.submit(fusion.keyword_evidence, index, query.text, within, depth)
            evidence = _outcome("keywords", keywords, deadline, degraded)
        found = [(part, _outcome(part, future, deadline, degraded)) for part, future in started]
        neighbours = [space for _, space in found if space is not None]
        if evidence is None and not neighbours:
            return None

        cosines: dict[int, float] = {}
        for part, space in found:
            cosines |= space.cosines if space and part == "vectors" else {}
        with parts.db.read() as conn:
            matched = {keys.content_of(key) for key in (evidence[0] if evidence else ())}
            waiting = scope.unembedded(conn, matched) if resolved.pending else set()
            scores = fusion.fuse(evidence or [], neighbours, waiting)
            best = heapq.nsmallest(len(scores), scores, key=lambda key: (-scores[key], key))
            hits: list[Hit] = []
            while best and len(hits) < wanted:  # more than once only if the index is stale
                hits += scope.load(conn, resolved, {k: scores[k] for k in best[:wanted]}, cosines)
                best = best[wanted:]
        return hits

    def _nearest(
        self, index: Index, base: bases.Base, plan: Plan, text: str, within: Within, depth: int
    ) -> Neighbours:
        space = spaces.serving(self._parts, base, plan.collection)
        vector = space.encoder.encode_query(text)
        cosines = index.nearest(space.collection, vector, within, depth)
        return Neighbours(cosines, plan.weight * space.encoder.familiarity(text))

    def _pictures(self, index: Index, query: Query, within: Within, depth: int) -> Neighbours:
        encoder = self._parts.visual_encoder
        assert encoder
        if query.image is None:
            vector = encoder.encode_query(query.text)
        else:
            vector = encoder.encode_images([query.image])[0]
        collection = spaces.collection_name(spaces.VISUAL, encoder.identity)
        return Neighbours(index.nearest(collection, vector, within, depth), 1.0)


def _by_encoder(found: Sequence[bases.Base]) -> list[list[bases.Base]]:
    groups: dict[str, list[bases.Base]] = {}
    for base in found:
        groups.setdefault(repr(base.encoder), []).append(base)
    return list(groups.values())


def _outcome(part: str, future: Future[T], deadline: float, degraded: list[Degraded]) -> T | None:
    try:
        return future.result(max(0, deadline - time.monotonic()))
    except TimeoutError:
        future.cancel()
        degraded.append(Degraded(part, "it did not answer in time (search.timeout)"))
    except Unavailable as error:
        main = part in ("keywords", "vectors", "index")
        degraded.append(Degraded(error.part, error.reason) if main else Degraded(part, str(error)))
    except Exception as error:
        if not part.startswith("collection:"):
            raise
        degraded.append(refine.plugin_fault(part, error))
    return None
