"""Verify, compact, back up and restore."""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eagle_rag.access import audit
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, binding, kinds
from eagle_rag.catalog.jobs import Follow, Job, Report
from eagle_rag.config import Settings
from eagle_rag.errors import BadRequest, Conflict, Unavailable
from eagle_rag.storage import Store
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import NewJob, TaskState
from eagle_rag.upkeep import archive, backup, compaction, restore
from eagle_rag.upkeep.backup import Copying


@dataclass(frozen=True, slots=True)
class Backup:
    path: str
    size: int
    documents: int
    chunks: int
    missing_originals: int  # that the store had lost or damaged; their text is in the backup


class Upkeep:
    """Jobs for a whole namespace are filed under its default knowledge base."""

    def __init__(
        self, settings: Settings, ledger: Ledger, store: Store, access: Access, follow: Follow
    ) -> None:
        access.require("admin", everywhere=True)
        self._settings, self._ledger, self._db = settings, ledger, ledger.db
        self._store, self._access, self._follow = store, access, follow

    def verify(
        self, *, repair: bool = False, wait: bool = True, on_progress: Report | None = None
    ) -> Job:
        """Compare database, store and index. The job's `result` lists the findings."""
        home, folder = self._settings.home, self._store.folder
        if folder and not (self._db.exists() or folder.exists()):
            raise Conflict(f"There is nothing to verify in {home}. Is it the right one?")
        base = bases.ensure(self._db, self._access, bases.DEFAULT)
        if repair:
            with suppress(Unavailable):  # the job waits for it
                binding.adopt_if_empty(self._db, self._store)
        with self._db.exclusive() as conn:
            job = NewJob(kinds.VERIFY, base.id, payload={"repair": repair})
            job_id = self._ledger.add_once(conn, job)
        return self._follow(job_id, wait, on_progress)

    def compact(self, *, wait: bool = True, on_progress: Report | None = None) -> Job:
        """Remove the last traces of deleted documents from the index and the database's files."""
        base = bases.ensure(self._db, self._access, bases.DEFAULT)
        return self._follow(compaction.enqueue(self._ledger, base.id), wait, on_progress)

    def backup(self, path: str | os.PathLike[str], *, on_copy: Copying = lambda *_: None) -> Backup:
        """Write every namespace to a new file, which appears only once it is whole."""
        pieces, target = self.backup_stream(on_copy), Path(path).expanduser().absolute()
        if target.exists():
            raise Conflict(f"{target} exists already. Name a new file.")
        with _as_bad_request(f"{target} cannot be written"):
            handle, draft = tempfile.mkstemp(".part", f"{target.name}.", target.parent)
            try:
                with closing(pieces), os.fdopen(handle, "w+b") as file:
                    file.writelines(pieces)
                    file.flush()
                    os.fsync(handle)
                    made = archive.Reader(file).manifest
                Path(draft).replace(target)
            finally:
                Path(draft).unlink(missing_ok=True)
        size = target.stat().st_size
        return Backup(str(target), size, made.documents, made.chunks, made.missing_originals)

    def backup_stream(self, on_copy: Copying = lambda *_: None) -> Generator[bytes]:
        """The bytes of a backup, as they are made."""
        # Fail now, and not in the middle of a reply.
        if not (self._db.exists() and backup.has_anything(self._db)):
            place = self._settings.home if self._db.embedded else "this database"
            raise Conflict(f"There is nothing to back up in {place}. Is it the right one?")
        audit.note(self._db, self._access.caller, audit.Event("read", "backup"))
        return backup.stream(self._db, self._store, self._settings.home, on_copy)

    def check_restore(self) -> None:
        """Raise what `restore` would, before a large file is sent."""
        restore.refuse_to_overwrite(self._db.unguarded())

    def restore(
        self,
        path: str | os.PathLike[str],
        *,
        wait: bool = True,
        on_copy: Copying = lambda *_: None,
        on_progress: Report | None = None,
    ) -> Job:
        """Load a backup into an empty deployment. The job writes the index from its vectors."""
        own = self._access.namespace
        with _as_bad_request(f"{path} cannot be restored"), Path(path).expanduser().open("rb") as f:
            job_ids, missing = restore.restore(self._settings, self._ledger, f, own, on_copy)
        audit.note(self._db, self._access.caller, audit.Event("added", "backup"))
        ended = {name: self._follow(job_id, wait, on_progress) for name, job_id in job_ids.items()}
        unhappy = (job for job in ended.values() if wait and job.state != TaskState.SUCCESS)
        return replace(next(unhappy, ended[own]), result={"missing_originals": missing})


@contextmanager
def _as_bad_request(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadRequest(f"{what}: {error.strerror or error}.") from error
