"""Notice a lost index, in searches, health reports and sweeps, and start its recovery."""

import time
from collections.abc import Sequence
from contextlib import suppress

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, inventory, vectors
from eagle_rag.errors import Unavailable
from eagle_rag.records import Degraded
from eagle_rag.upkeep.recovery import Recovery

LOST = (
    "it was lost or damaged, so results are incomplete until it is written again. A running "
    "`serve` or `worker` does that by itself; otherwise run `eagle-rag verify --repair`"
)
_OTHER_MODEL = "page images in {!r} were encoded by another model; run `eagle-rag kb rebuild`"
_TRUST = 5  # seconds for which searches rely on a spot check
_BETWEEN_SWEEPS = 30


class IndexWatch:
    def __init__(self, recovery: Recovery) -> None:
        self.recovery, self._db, self._indexer = recovery, recovery.ledger.db, recovery.indexer
        self._sound: dict[int, tuple[str | None, float]] = {}  # by base: identity, and until when
        self._next_sweep = 0.0
        self._same_visual_model: set[int] = set()

    def notice(self, found: Sequence[bases.Base]) -> Degraded | None:
        """For every search, so it mostly reads no more than the index's identity."""
        namespace, moment = found[0].namespace, time.monotonic()
        try:
            identity = self._indexer.indexes[namespace].identity()
            due = [base for base in found if not self._trusted(base, identity, moment)]
            lost = bool(due) and self.recovery.is_lost(namespace, due)
        except Unavailable:
            return None  # the retrievers name an outage
        if not lost:
            self._sound |= {base.id: (identity, moment + _TRUST) for base in due}
            return None
        with suppress(Unavailable):
            self.recovery.report_loss(namespace)
        return Degraded("index", LOST)

    def visual_notice(self, found: Sequence[bases.Base]) -> Degraded | None:
        """Pictures are searched with the configured model, which finds no other model's."""
        assert self._indexer.spaces.visual
        for base in (base for base in found if base.id not in self._same_visual_model):
            other = vectors.of_other_visual_model(self._indexer.spaces.visual.identity)
            pictured = inventory.in_base(base.id) & inventory.HAS_PICTURES
            if inventory.oldest_passes(self._db, pictured, other):
                return Degraded("visual", _OTHER_MODEL.format(base.name))
            self._same_visual_model.add(base.id)
        return None

    def probe(self, namespace: str) -> None:
        if (found := bases.every(self._db, Access(namespace))) and self.notice(found):
            raise Unavailable("index_contents", LOST)

    def sweep(self) -> None:
        """Find a loss that no search has met, and learn each index's identity."""
        if time.monotonic() < self._next_sweep:
            return
        self._next_sweep = time.monotonic() + _BETWEEN_SWEEPS
        for namespace in {base.namespace for base in bases.every(self._db)}:
            identity = self._indexer.indexes[namespace].identity()
            if self.recovery.is_lost(namespace):
                self.recovery.report_loss(namespace)
            elif identity:
                self.recovery.learn_identity(namespace, identity)

    def _trusted(self, base: bases.Base, identity: str | None, moment: float) -> bool:
        seen, until = self._sound.get(base.id, (None, 0))
        return identity is not None and seen == identity and moment < until
