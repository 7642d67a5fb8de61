"""The job that compares database, store and index, and on request mends what differs.

Its result is `{"findings": [{kind, message, count, mended, document_ids}]}`.
"""

import hashlib
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import bases, contents, inventory, kinds, uploads, vectors, versions
from eagle_rag.errors import NotFound
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.storage import Store
from eagle_rag.tasks import phases
from eagle_rag.tasks.queries import find, matching
from eagle_rag.tasks.state import UNFINISHED, More, TaskState
from eagle_rag.tasks.work import Work
from eagle_rag.upkeep import reparse, walk
from eagle_rag.upkeep.recovery import Recovery, enqueue

SET_ASIDE_DAYS = 30
GRACE = 3600  # a younger file that nothing names may belong to an upload in flight
SLICE, _BYTES, _NAMED = 500, 500_000_000, 20

FINDINGS = {
    "database_damaged": "SQLite finds its file damaged. Restore a backup.",
    "index_lost": "The index was lost or damaged as a whole.",
    "index_gaps": "Documents lack entries in the index.",
    "index_strays": "The index holds entries of documents that do not exist.",
    "vectors_missing": "Documents lack vectors in the database.",
    "vectors_unused": "The database holds vectors of no chunk.",
    "other_visual_model": "Page images were encoded by another model. Run `eagle-rag kb rebuild`.",
    "chunks_missing": "Documents lack chunks in the database.",
    "original_bad": (
        "Stored originals are missing or damaged. Repair copies each from its source path if the "
        "same file is there; otherwise delete the document and send it again."
    ),
    "original_unused": (
        "The store holds files of no document. Repair moves them to its folder set-aside, where "
        f"they stay for {SET_ASIDE_DAYS} days."
    ),
    "not_purged": "Deleted documents are still on disk, and no job is removing them.",
}


@dataclass
class _Notes(phases.Notes):
    lost: bool | None = None  # the whole index; None before the first look
    recovery: str = ""  # the id of the job that mends that
    last_counted: dict[str, int] = field(default_factory=dict)  # a content, by kind of finding
    reparsed: bool = False
    successors: list[int] | None = None  # the new versions, and the purges, that it waits for
    purges: list[int] | None = None


Phase = phases.Phase[_Notes]


@dataclass(frozen=True, slots=True)
class Verification:
    indexer: Indexer
    store: Store
    recovery: Recovery

    def run(self, work: Work) -> None:
        first = (_check_database, self._check_whole_index, self._check_chunks, self._check_contents)
        phases.run(work, _Notes, *first, _await_parsing, _check_purges, self._check_surplus)

    def _check_whole_index(self, job: Phase) -> More | None:
        work, notes, repair = job.work, job.notes, job.payload["repair"]
        base = bases.by_id(work.db, work.kb_id)
        recoveries = matching(kinds.RECOVER, kb_id=base.id)
        if notes.lost is None:
            damaged = self.indexer.indexes.is_damaged(base.namespace)
            notes.lost = damaged or self.recovery.is_lost(base.namespace)
            if notes.lost and repair:
                with work.commit() as conn:
                    begun = find(conn, recoveries & matching(states=UNFINISHED))
                    notes.recovery = begun[0].job_id if begun else enqueue(work.ledger, conn, base)
        if not notes.lost:  # but a recovery that a search had queued runs ahead of this job
            (own,) = find(work.db, matching(job_id=work.leases[0].job_id))
            ended = find(work.db, recoveries & matching(state=TaskState.SUCCESS))
            recovered = any(other.updated_at > own.created_at for other in ended)
            _found(job, "index_lost", recovered, recovered)
            return None
        if repair and job.wait_for(matching(job_id=notes.recovery)):
            (mending,) = find(work.db, matching(job_id=notes.recovery))
            return More(None, mending.done, mending.total, notes.pause)
        notes.lost = not repair or self.recovery.is_lost(base.namespace)
        _found(job, "index_lost", 1, not notes.lost)
        return None

    def _check_chunks(self, job: Phase) -> More | None:
        indexer, repair, check = self.indexer, job.payload["repair"], job.work.check

        def visit(pages: walk.Pages) -> vectors.Unsaved:
            base, ready = replace(pages.base, next_encoder=None), pages.of("ready")
            # Documents in work are checked by their own jobs; a partial one may lack vectors.
            gaps = indexer.restorable(base, settled := pages.of("ready", "partial"))
            unindexed = {row.key for _, rows in [*gaps.vectors, (0, gaps.pictures)] for row in rows}
            lacking = unindexed & {row.key for row in ready}
            _count(job, "index_gaps", {*gaps.pages, *map(keys.key, gaps.labels), *lacking}, repair)
            if gaps and repair:
                indexer.fill(base, settled, gaps, check)
            unsaved = []
            for space, rows in indexer.by_space(base, ready):
                known = indexer.saved(space.encoder.identity, rows)
                unsaved.append((space, [row for row in rows if row.digest not in known]))
                _count(job, "vectors_missing", (row.key for row in unsaved[-1][1]), repair)
            if visual := indexer.spaces.visual:
                rows = [row for row in ready if row.kind == "picture"]
                known = indexer.saved(visual.identity, rows)
                foreign = (row.key for row in rows if row.digest not in known)
                _count(job, "other_visual_model", foreign, mended=False)
            return indexer.embed(base, unsaved, check) if repair else {}

        everything = inventory.in_namespace(_namespace(job))
        return None if job.notes.lost else walk.walk(job, everything, visit)

    def _check_contents(self, job: Phase) -> More | None:
        db, repair, size = job.work.db, job.payload["repair"], 0
        which = inventory.in_namespace(_namespace(job)) & inventory.HAS_ORIGINAL
        found = contents.find(db, which & inventory.in_range((job.last.cursor or 0) + 1), SLICE)
        total = job.last.total or inventory.count(db, which)
        these = contents.with_ids(content.id for content in found) & contents.LIVE
        short = {item.id for item in inventory.items(db, these & inventory.LACKS_CHUNKS)}
        for done, content in enumerate(found, job.last.done + 1):
            job.work.check()
            if not self._is_intact(content):
                _found(job, "original_bad", 1, repair and self._recover(content), [content.id])
            if content.id in short:
                mended = repair and reparse.parse_again(self.store, job.work, content)
                _found(job, "chunks_missing", 1, mended, [content.id])
                job.notes.reparsed |= mended
            size += content.size
            if size > _BYTES or content is found[-1]:
                return More(content.id, done, total)
        return None

    def _is_intact(self, content: contents.Content) -> bool:
        try:
            return self.store.matches(content.blob, content.sha256)
        except NotFound:
            return not contents.live(self.indexer.db, [content.id])

    def _recover(self, content: contents.Content) -> bool:
        if self.store.bring_back(content.blob) and self._is_intact(content):
            return True
        for path in map(Path, inventory.source_files(self.indexer.db, content.id)):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size == content.size:
                    with path.open("rb") as file:
                        if hashlib.file_digest(file, "sha256").hexdigest() == content.sha256:
                            file.seek(0)
                            self.store.put({content.blob: file})
                            return self._is_intact(content)
        return False

    def _check_surplus(self, job: Phase) -> None:
        db, store, namespace = job.work.db, self.store, _namespace(job)
        strays = [] if job.notes.lost else walk.strays(self.indexer, namespace)
        if _surplus(job, "index_strays", strays):
            self.indexer.indexes[namespace].delete(strays)
        if job.payload["repair"]:
            uploads.discard(db, store)
            store.destroy_set_aside(SET_ASIDE_DAYS)
        old = {key for key, written in store.listing() if written < time.time() - GRACE}
        if _surplus(job, "original_unused", files := old - inventory.named_blobs(db)):
            store.set_aside(sorted(files))
        if _surplus(job, "vectors_unused", digests := vectors.unused(db)):
            with job.work.commit() as conn:
                vectors.delete_if_unused(conn, digests)


def _check_database(job: Phase) -> None:
    job.notes.result = {"findings": []}
    _found(job, "database_damaged", job.work.db.embedded and not job.work.db.is_sound(), 0)


def _await_parsing(job: Phase) -> More | None:
    if job.notes.reparsed and job.notes.successors is None:
        job.notes.successors = inventory.waiting_versions(job.work.db)
    return job.wait_for(matching(content_ids=job.notes.successors or ()))


def _check_purges(job: Phase) -> More | None:
    if job.notes.purges:
        return job.wait_for(matching(kinds.PURGE, content_ids=job.notes.purges))
    ledger, namespace = job.work.ledger, _namespace(job)
    with job.work.commit() as conn:
        left = inventory.abandoned(conn, namespace)
        if job.payload["repair"]:
            hidden = [item for item in left if item.status == contents.DELETED]
            ledger.add(conn, [versions.purge_job(item.kb_id, item.id) for item in hidden])
            versions.retire(ledger, conn, [i.id for i in left if i.status != contents.DELETED])
    job.notes.purges = [item.id for item in left] if _surplus(job, "not_purged", left) else None
    return More() if job.notes.purges else None


def _namespace(job: Phase) -> str:
    return bases.by_id(job.work.db, job.work.kb_id).namespace


def _surplus(job: Phase, kind: str, items: Collection[object]) -> bool:
    """Note things that should not be there, and say whether to remove them."""
    _found(job, kind, len(items), len(items) * job.payload["repair"])
    return bool(items and job.payload["repair"])


def _count(job: Phase, kind: str, some_keys: Iterable[int], mended: bool) -> None:
    """Count the contents of these keys, but for those that were deleted while we looked."""
    if ids := contents.live(job.work.db, set(map(keys.content_of, some_keys))):
        new = ids - {job.notes.last_counted.get(kind)}  # a long one spans slices
        job.notes.last_counted[kind] = max(ids)
        _found(job, kind, len(new), len(new) * mended, new)


def _found(job: Phase, kind: str, count: int, mended: int, content_ids: Iterable[int] = ()) -> None:
    if not (count and job.notes.result):
        return
    findings = job.notes.result["findings"]
    if all(item["kind"] != kind for item in findings):
        nothing = {"count": 0, "mended": 0, "document_ids": []}
        findings.append({"kind": kind, "message": FINDINGS[kind], **nothing})
    finding = next(item for item in findings if item["kind"] == kind)
    named = inventory.document_ids(job.work.db, content_ids, _NAMED)
    finding["count"] += count
    finding["mended"] += mended
    finding["document_ids"] = sorted({*finding["document_ids"], *named})[:_NAMED]
