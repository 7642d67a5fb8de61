"""Run a query's retrievers side by side. One that fails or is late is left out, and named."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.scopes import Subject
from eagle_rag.catalog.spaces import VISUAL, Spaces, collection_name
from eagle_rag.errors import Unavailable
from eagle_rag.index import Index, Scores, Within
from eagle_rag.models import TextEncoder
from eagle_rag.plugins import Plan, Plugins
from eagle_rag.records import Degraded
from eagle_rag.retrieval import evidence, refine
from eagle_rag.retrieval.evidence import Documents, Keywords, Signal
from eagle_rag.retrieval.fusion import Findings
from eagle_rag.retrieval.naming import Namer, Naming
from eagle_rag.retrieval.wording import Wording
from eagle_rag.terms.languages import ENGLISH, language_of

T = TypeVar("T")
_FOREIGN = 0.3  # of the weight of an English encoder, for a query in another language
Check = Callable[[Sequence[Base]], Degraded | None]
"""Says why these knowledge bases' results may be incomplete, if they may."""


@dataclass(slots=True)
class Retrieval:
    """One query's use of the retrievers."""

    spaces: Spaces
    plugins: Plugins
    pool: Executor
    index: Index
    bases: Sequence[Base]
    within: Within
    depth: int
    deadline: float
    subjects: Callable[[Iterable[int]], Sequence[Subject]]
    own_names: evidence.OwnNames
    degraded: list[Degraded] = field(default_factory=list)
    _documents: Future[Documents] = field(default_factory=Future)

    def run(
        self, text: str | None, look: str | bytes | None, checks: Sequence[Check]
    ) -> Findings | None:
        """Search passages for `text` and pictures for `look`. None if every retriever failed."""
        submit, found, served = self.pool.submit, Findings(Documents(Naming(text or ""))), False
        groups = _by_encoder(self.bases) if text else []
        plans = refine.plans(self.plugins, text, self.degraded) if text else []
        vectors = [submit(self._vectors, group, text or "") for group in groups]  # slowest first
        keywords = submit(self._keywords, text) if text else None
        extras = [(p, submit(self._planned, g, p, text or "")) for p in plans for g in groups]
        pictures = submit(self._pictures, look) if look is not None else None
        checks_due = [submit(check, self.bases) for check in checks]

        if keywords and (signals := self._outcome("keywords", keywords)):
            found.documents, found.keywords, served = self._documents.result(), signals, True
        if nearest := [near for future in vectors if (near := self._outcome("vectors", future))]:
            found.vectors, *closer = map(_merged, zip(*(its for its, _ in nearest), strict=False))
            found.closer_vectors = closer if len(closer) == len(found.documents.closer) else ()
            found.familiarity, served = max(known for _, known in nearest), True
        for plan, future in extras:
            if cosines := self._outcome(f"collection:{plan.collection}", future):
                found.extras.append((plan.weight, cosines))
        if pictures and (sure := self._outcome("visual", pictures)) is not None:
            found.pictures, served = sure, True
        self.degraded[:0] = filter(None, [self._outcome("index", due) for due in checks_due])
        return found if served else None

    def _outcome(self, part: str, future: Future[T]) -> T | None:
        try:
            return future.result(max(0, self.deadline - time.monotonic()))
        except TimeoutError:
            future.cancel()
            self.degraded.append(Degraded(part, "it did not answer in time (search.timeout)"))
        except Unavailable as error:
            core = part in ("keywords", "vectors", "index")
            self.degraded.append(
                Degraded(error.part, error.reason) if core else Degraded(part, str(error))
            )
        except Exception as error:
            if not part.startswith("collection:"):
                raise
            self.degraded.append(refine.plugin_fault(part, error))
        return None

    def _keywords(self, text: str) -> Keywords:
        index, words, documents = self.index, Wording.of(self.bases), Documents(Naming(text))
        try:
            naming = Namer(index, self.within, words, self.subjects).resolve(text)
            documents = evidence.documents(index, words, text, naming, self.within, self.own_names)
        finally:
            self._documents.set_result(documents)
        return evidence.keywords(index, words, text, documents, self.within, self.depth)

    def _vectors(self, group: list[Base], text: str) -> tuple[list[Signal], float]:
        """A signal for the whole scope, and one for each set of the documents that are meant."""
        space, within = self.spaces.serving(group[0]), self._narrowed(group)
        documents = Documents(Naming(text))
        with suppress(TimeoutError):  # slow keywords must not take the vectors down with them
            documents = self._documents.result((self.deadline - time.monotonic()) / 2)
        vector = space.encoder.encode_query(documents.naming.rest)

        def find(where: Within) -> Signal:
            found = self.index.nearest(space.collection, vector, where, self.depth)
            return evidence.signal(found, self.depth)

        wide = find(within)
        closer = evidence.in_each(documents.closer, within, find, wide, not wide.bound)
        return [wide, *closer], _familiarity(space.encoder, text, Wording.of(group).languages)

    def _planned(self, group: list[Base], plan: Plan, text: str) -> Scores:
        space = self.spaces.serving(group[0], plan.collection)
        vector = space.encoder.encode_query(text)
        return self.index.nearest(space.collection, vector, self._narrowed(group), self.depth)

    def _pictures(self, look: str | bytes) -> Scores:
        from eagle_rag.models.visual_encoder import sureness

        encoder = self.spaces.visual
        assert encoder
        collection = collection_name(VISUAL, encoder.identity)
        if isinstance(look, bytes):
            vector = encoder.encode_images([look])[0]
        else:
            vector = encoder.encode_query(look)
        cosines = self.index.nearest(collection, vector, self.within, self.depth)
        return {key: sureness(encoder.identity, look, cosine) for key, cosine in cosines.items()}

    def _narrowed(self, group: list[Base]) -> Within:
        return replace(self.within, kb_ids=[base.id for base in group])


def _by_encoder(found: Sequence[Base]) -> list[list[Base]]:
    groups: dict[str, list[Base]] = {}
    for base in found:
        groups.setdefault(repr(base.encoder), []).append(base)
    return list(groups.values())


def _merged(signals: Iterable[Signal]) -> Signal:
    signals = list(signals)
    scores = {key: cosine for signal in signals for key, cosine in signal.scores.items()}
    return Signal(scores, min(signal.bound for signal in signals))


def _familiarity(encoder: TextEncoder, text: str, languages: Sequence[str]) -> float:
    """An encoder that knows no other script knows little of other languages in its own."""
    known = encoder.familiarity(text)
    if list(languages) == [ENGLISH] or not known or encoder.familiarity("я"):
        return known
    is_foreign = ENGLISH not in languages or language_of(text) not in (None, ENGLISH)
    return known * _FOREIGN if is_foreign else known
