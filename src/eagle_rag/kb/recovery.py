"""Notice a lost or damaged index, say so in searches, and write it again from the database."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from eagle_rag import keys
from eagle_rag.catalog import bases, spaces
from eagle_rag.db import now
from eagle_rag.db.schema import contents, notifications
from eagle_rag.errors import Unavailable
from eagle_rag.index import checksums
from eagle_rag.ingest import entries, vectors, verify
from eagle_rag.kb import facts, phases, walk
from eagle_rag.kb.phases import More, Slice
from eagle_rag.parts import Parts
from eagle_rag.records import Degraded
from eagle_rag.telemetry import log

LOST = (
    "it was lost or damaged, so results are incomplete until it is written again. A running "
    "`serve` or `worker` does that by itself; otherwise run `eagle-rag verify --repair`"
)
_OTHER_MODEL = "page images in {!r} were encoded by another model; run `eagle-rag kb rebuild`"
_TRUST = 5  # seconds for which searches rely on a look at the samples
_PATROL = 30


def is_lost(parts: Parts, namespace: str, found: Sequence[bases.Base] | None = None) -> bool:
    """Whether the index is known to be incomplete, is another one, or fails a spot check."""
    with parts.db.read() as conn:
        known = facts.recall(conn, _fact(namespace))
        found = bases.every(conn, bases.Access(namespace)) if found is None else found
    if known.get("lost"):
        return True

    def suspect() -> bool:
        try:
            if known.get("identity") not in (None, identity := parts.index(namespace).identity()):
                return _still_expected(parts, namespace, identity)
            return any(_lacks_samples(parts, base) for base in found)
        except Unavailable as error:
            if error.part != "index" or parts.settings.index.url:
                raise  # an outage, which passes
            return True

    return suspect() and suspect()  # the first look may have crossed a write


def _still_expected(parts: Parts, namespace: str, identity: str | None) -> bool:
    """Whether the recorded identity is still another: a recovery may just have ended."""
    with parts.db.read() as conn:
        return facts.recall(conn, _fact(namespace)).get("identity") != identity


def _lacks_samples(parts: Parts, base: bases.Base) -> bool:
    """Look for the first page of the oldest contents, and of the newest that is ready."""
    ids = sa.select(contents.c.id).filter_by(kb_id=base.id).where(contents.c.chunks > 0).limit(1)
    samples = [(status, contents.c.id.asc()) for status in ("ready", "searchable", "partial")]
    for status, order in [*samples, ("ready", contents.c.id.desc())]:
        with parts.db.read() as conn:
            sample = conn.scalar(ids.where(contents.c.status == status).order_by(order))
        if sample:
            rows = verify.whole_pages(parts, *keys.span(sample), 1)
            found = restorable(parts, replace(base, next_encoder=None), rows)
            if found.pages or found.labels or (status == "ready" and found):
                return True
    return False


def restorable(parts: Parts, base: bases.Base, rows: Sequence[entries.Row]) -> verify.Gaps:
    """What the index lacks of these pages, and the database can supply with no embedding."""

    def with_vectors(identity: str, among: Sequence[entries.Row]) -> list[entries.Row]:
        known = vectors.saved(parts.db, identity, [row.digest for row in among]) if among else {}
        return [row for row in among if row.digest in known]

    found = verify.gaps(parts, base, rows)
    texts = [(space, with_vectors(space.encoder.identity, its)) for space, its in found.vectors]
    visual = parts.visual_encoder
    return replace(
        found,
        vectors=[(space, its) for space, its in texts if its],
        pictures=with_vectors(visual.identity, found.pictures) if visual else [],
    )


def order(parts: Parts, conn: sa.Connection, base: bases.Base, reset: bool = False) -> str:
    """Mark the base's index as lost, and queue its recovery, in an exclusive transaction."""
    facts.record(conn, _fact(base.namespace), {"lost": True})
    return phases.order(parts, conn, phases.RECOVER, base.id, reset=reset)


def report_loss(parts: Parts, namespace: str) -> None:
    """Start a recovery, once for each loss."""
    with parts.db.read() as conn:
        if facts.recall(conn, _fact(namespace)).get("lost"):
            return
    base = bases.ensure(parts.db, bases.Access(namespace), bases.DEFAULT)
    with parts.db.write(exclusive=True) as conn:
        if not facts.recall(conn, _fact(namespace)).get("lost"):
            order(parts, conn, base)
            message = "The index was lost or damaged. It is being written again from the database."
            news = notifications.insert().values(kind="index_lost", created_at=now())
            conn.execute(news.values(message=message))
            log.error("%s", message)


class Lookout:
    """Watches the indexes for one process."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._sound: dict[int, tuple[str | None, float]] = {}  # by base: identity, and until when
        self._next_patrol = 0.0
        self._same_visual_model: set[int] = set()

    def notice(self, found: Sequence[bases.Base]) -> Degraded | None:
        """For every search, so it mostly reads no more than the index's identity."""
        parts, namespace, moment = self._parts, found[0].namespace, time.monotonic()
        try:
            identity = parts.index(namespace).identity()
            due = [base for base in found if not self._trusted(base, identity, moment)]
            lost = bool(due) and is_lost(parts, namespace, due)
        except Unavailable:
            return None  # the retrievers name an outage
        if not lost:
            self._sound |= {base.id: (identity, moment + _TRUST) for base in due}
            return None
        with suppress(Unavailable):
            report_loss(parts, namespace)
        return Degraded("index", LOST)

    def visual_notice(self, found: Sequence[bases.Base]) -> Degraded | None:
        """Pictures are searched with the configured model, which finds no other model's."""
        assert self._parts.visual_encoder
        other = walk.of_other_visual_model(self._parts.visual_encoder.identity)
        pictured = sa.cast(contents.c.collections, sa.Text).contains(f'"eagle_{spaces.VISUAL}"')
        oldest = sa.select(other).select_from(contents).where(pictured, contents.c.searchable)
        for base in found:
            if base.id not in self._same_visual_model:
                with self._parts.db.read() as conn:
                    mine = oldest.where(contents.c.kb_id + 0 == base.id).order_by(contents.c.id)
                    if conn.scalar(mine.limit(1)):
                        return Degraded("visual", _OTHER_MODEL.format(base.name))
                self._same_visual_model.add(base.id)
        return None

    def probe(self) -> None:
        """For health reports."""
        with self._parts.db.read() as conn:
            found = bases.every(conn, bases.Access(self._parts.settings.plugins.default_namespace))
        if found and self.notice(found):
            raise Unavailable("index_contents", LOST)

    def patrol(self) -> None:
        """For the sweeper: find a loss that no search has met, and learn each index's identity."""
        if time.monotonic() < self._next_patrol:
            return
        self._next_patrol, parts = time.monotonic() + _PATROL, self._parts
        with parts.db.read() as conn:
            namespaces = {base.namespace for base in bases.every(conn)}
        for namespace in namespaces:
            identity = parts.index(namespace).identity()
            if is_lost(parts, namespace):
                report_loss(parts, namespace)
            elif identity:
                with parts.db.write(exclusive=True) as conn:
                    if not any(facts.recall(conn, _fact(namespace)).values()):
                        facts.record(conn, _fact(namespace), {"identity": identity})

    def _trusted(self, base: bases.Base, identity: str | None, moment: float) -> bool:
        seen, until = self._sound.get(base.id, (None, 0))
        return identity is not None and seen == identity and moment < until


def is_unreadable(parts: Parts, namespace: str) -> bool:
    """Whether the embedded index's files are damaged. A server that fails is only out."""
    if parts.settings.index.url:
        return False
    if not checksums.are_sound(parts.settings.home / "index" / namespace):
        return True
    try:
        parts.index(namespace).content_ids()
    except Unavailable:
        return True
    return False


def _fact(namespace: str) -> str:
    return f"index:{namespace}"


def _prepare(job: Slice) -> More | None:
    namespace = job.base.namespace
    if not job.parts.settings.index.url:
        job.parts.index(namespace).close()  # its writers may hold files that have gone
    if job.payload["reset"] or is_unreadable(job.parts, namespace):
        job.parts.index(namespace).reset()
    return None


def _refill(job: Slice) -> More | None:
    parts, namespace = job.parts, job.base.namespace
    index = parts.index(namespace)

    def visit(pages: walk.Pages) -> None:
        if found := restorable(parts, pages.base, pages.rows):
            verify.fill_gaps(parts, pages.base, pages.rows, found, job.work.check)

    try:
        more = walk.walk(job, walk.in_namespace(namespace), visit)
    except Unavailable:
        if not is_unreadable(parts, namespace):
            raise
        index.reset()
        return More()
    before, job.notes["identity"] = job.notes.get("identity"), index.identity()
    if before not in (None, job.notes["identity"]):
        return More()  # it was lost again
    if more is None:
        with job.fenced() as conn:
            facts.record(conn, _fact(namespace), {"identity": job.notes["identity"]})
            bases.touch(conn, {base.id for base in bases.every(conn, bases.Access(namespace))})
    return more


PHASES = (_prepare, _refill)
