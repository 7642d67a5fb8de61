"""Verify, compact, back up and restore."""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from eagle_rag.catalog import bases
from eagle_rag.catalog.jobs import Job
from eagle_rag.errors import BadRequest, Conflict, Forbidden
from eagle_rag.kb import archive, backup, compaction, phases, restore
from eagle_rag.kb.backup import Copying
from eagle_rag.tasks.state import TaskState


@dataclass(frozen=True, slots=True)
class Backup:
    path: str
    size: int
    documents: int
    chunks: int
    missing_originals: int  # that the store had lost; their text is in the backup


def _silent(what: str, done: int, total: int) -> None:
    pass


class Upkeep(phases.Caller):
    def verify(
        self, *, repair: bool = False, wait: bool = True, on_progress: phases.Report | None = None
    ) -> Job:
        """Compare database, store and index. The job's `result` lists the findings."""
        base = self._ground()
        with self._db.write(exclusive=True) as conn:
            job_id = phases.order(self._parts, conn, phases.VERIFY, base.id, repair=repair)
        return self._follow(job_id, wait, on_progress)

    def compact(self, *, wait: bool = True, on_progress: phases.Report | None = None) -> Job:
        """Remove the last traces of deleted documents from the index and the database's files."""
        base = self._ground()
        with self._db.write(exclusive=True) as conn:
            job_id = compaction.order(self._parts, conn, base)
        return self._follow(job_id, wait, on_progress)

    def backup(self, path: str | os.PathLike[str], *, on_copy: Copying = _silent) -> Backup:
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

    def backup_stream(self, on_copy: Copying = _silent) -> Generator[bytes]:
        """The bytes of a backup, as they are made."""
        self._check_access()
        self._db.probe()  # fail now, and not in the middle of a reply
        return backup.stream(self._parts, on_copy)

    def check_restore(self) -> None:
        """Raise what `restore` would, before a large file is sent."""
        self._check_access()
        with self._db.read() as conn:
            restore.refuse_to_overwrite(conn)

    def restore(
        self,
        path: str | os.PathLike[str],
        *,
        wait: bool = True,
        on_copy: Copying = _silent,
        on_progress: phases.Report | None = None,
    ) -> Job:
        """Load a backup into an empty deployment. The job writes the index from its vectors."""
        self._check_access()
        own = self._access.namespace
        with _as_bad_request(f"{path} cannot be restored"), Path(path).expanduser().open("rb") as f:
            job_ids = restore.restore(self._parts, f, own, on_copy)
        ended = {
            namespace: self._follow(job_id, wait, on_progress, namespace)
            for namespace, job_id in job_ids.items()
        }
        unhappy = (job for job in ended.values() if wait and job.state != TaskState.SUCCESS)
        return next(unhappy, ended[own])

    def _check_access(self) -> None:
        if self._access.kb_names is not None:
            raise Forbidden("This call concerns every knowledge base, and you may use only some.")

    def _ground(self) -> bases.Base:
        """Jobs for a whole namespace belong to its default knowledge base."""
        self._check_access()
        return bases.ensure(self._db, self._access, bases.DEFAULT)


@contextmanager
def _as_bad_request(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadRequest(f"{what}: {error.strerror or error}.") from error
