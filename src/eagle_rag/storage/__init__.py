"""Original files, in a folder or on S3."""

import datetime
import hashlib
import io
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore

from eagle_rag import disk
from eagle_rag.config.deployment import Storage
from eagle_rag.errors import NotFound, Unavailable
from eagle_rag.storage.s3 import Bucket

_WORTH_KEEPING = 1 << 20  # bytes; a smaller file is as quick to fetch again
_AT_ONCE = 8  # uploads to S3
_KEPT = 60  # seconds for which an unused download waits for its next slice
_ORIGINALS, _ASIDE, _IDENTITY = "originals", "set-aside", "identity"


def new_keys(count: int) -> list[str]:
    """A key is never used again, so a late purge cannot touch a newer upload.

    They share a folder, which then has to be flushed only once.
    """
    folder = uuid.uuid4().hex[:2]
    return [f"{_ORIGINALS}/{folder}/{uuid.uuid4().hex}" for _ in range(count)]


class Store:
    def __init__(self, settings: Storage, home: Path) -> None:
        place = Path(settings.url or home / "files")
        self.folder = None if settings.on_s3 else place.expanduser().absolute()
        self.place = str(self.folder or settings.url)
        # Called before each change. It raises if the store is not this database's.
        self.guard: Callable[[], None] = lambda: None
        self._downloads = _Downloads(home / "downloads")
        self._bucket = Bucket(settings)
        self._local: LocalStore | None = None

    @property
    def _store(self) -> ObjectStore:
        if self.folder is None:
            return self._bucket.client()
        if self._local is None:
            disk.make_private_folder(self.folder)
            for name in (_ORIGINALS, _ASIDE):  # the folder itself may be one that others use
                disk.tighten(self.folder / name)
            self._local = LocalStore(self.folder)
        return self._local

    def put(self, files: Mapping[str, IO[bytes]]) -> None:
        """Store each key's bytes durably."""
        self.guard()
        self._write(files)

    def stream(self, key: str) -> Iterator[bytes]:
        with _translated():
            yield from map(bytes, obstore.get(self._store, key).stream(1 << 20))

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        """The bytes as a file on this machine, to be read only."""
        if self.folder:
            with _translated():
                (self.folder / key).stat()
            yield self.folder / key
            return
        with self._downloads.place() as path:
            with _translated():
                self._downloads.fetch(key, self.stream(key), path)
            yield path

    def matches(self, key: str, sha256: str | None) -> bool:
        """Whether the stored bytes have this hash, where one is known."""
        digest = hashlib.sha256()
        for piece in self.stream(key):
            digest.update(piece)
        return sha256 in (None, digest.hexdigest())

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.guard()
            with _translated(), suppress(FileNotFoundError):
                self._downloads.forget(key)
                obstore.delete(self._store, key)

    def delete_unfinished(self, keys: Sequence[str]) -> None:
        """As `delete`, and also what a writer that was killed left under a temporary name."""
        self.delete(keys)
        with _translated():
            for key in keys if self.folder else ():
                for draft in Path(self.place).glob(f"{key}#*"):
                    draft.unlink(missing_ok=True)

    def set_aside(self, keys: Sequence[str]) -> None:
        """Move files out of the way, to where `bring_back` finds them."""
        for key in keys:
            self._move(key, f"{_ASIDE}/{datetime.date.today()}/{key}")

    def bring_back(self, key: str) -> bool:
        with _translated():
            days = obstore.list_with_delimiter(self._store, _ASIDE)["common_prefixes"]
        return any(self._move(f"{day}/{key}", key) for day in days)

    def destroy_set_aside(self, days: float) -> None:
        """Delete what was set aside more than so many days ago."""
        last = f"{_ASIDE}/{datetime.date.today() - datetime.timedelta(days)}"
        self.delete([key for key, _ in self.listing(_ASIDE) if key < last])

    def trim(self) -> None:
        """Remove the downloads that no process of this machine has used lately."""
        self._downloads.trim()

    def listing(self, prefix: str = _ORIGINALS) -> Iterator[tuple[str, float]]:
        """Every key, with the time when it was written."""
        with _translated():
            for batch in obstore.list(self._store, prefix):
                yield from ((item["path"], item["last_modified"].timestamp()) for item in batch)

    def identity(self) -> str | None:
        """That of the database whose originals these are; None if the store has no stamp."""
        try:
            return b"".join(self.stream(_IDENTITY)).decode(errors="replace").strip() or None
        except NotFound:
            return None

    def stamp(self, identity: str) -> None:
        self._write({_IDENTITY: io.BytesIO(identity.encode())})

    def probe(self) -> None:
        self.guard()
        with _translated():
            obstore.put(self._store, "probe", b"writable")

    def _write(self, files: Mapping[str, IO[bytes]]) -> None:
        with _translated():
            if self.folder:
                paths = [self.folder / key for key in files]
                for parent in {path.parent for path in paths}:
                    disk.make_private_folder(parent)
                for key, data in files.items():
                    obstore.put(self._store, key, data)
                _flush(paths)
            else:
                with ThreadPoolExecutor(_AT_ONCE, "upload") as pool:
                    list(pool.map(self._bucket.put, files, files.values()))

    def _move(self, key: str, to: str) -> bool:
        self.guard()
        with suppress(NotFound), _translated():
            if self.folder:
                (self.folder / key).stat()
                disk.make_private_folder((self.folder / to).parent)
            obstore.rename(self._store, key, to)
            return True
        return False


class _Downloads:
    """Copies of S3 objects that this machine's processes share, so that slices fetch a file once.

    Each user gets a hard link of its own, and keeps touching it; what nobody touches is removed.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._in_use: set[Path] = set()
        self._keeper: threading.Thread | None = None
        self._lock = threading.Lock()

    @contextmanager
    def place(self) -> Iterator[Path]:
        path = self._folder / f"use-{uuid.uuid4().hex}"
        with self._lock:
            self._in_use.add(path)
            if not (self._keeper and self._keeper.is_alive()):
                self._keeper = threading.Thread(target=self._keep, daemon=True)
                self._keeper.start()
        try:
            yield path
        finally:
            self._in_use.discard(path)
            with suppress(OSError):
                path.unlink()

    def fetch(self, key: str, pieces: Iterator[bytes], path: Path) -> None:
        with suppress(OSError):
            os.utime(self._shared(key))
            return path.hardlink_to(self._shared(key))
        disk.make_private_folder(self._folder)
        with path.open("wb") as copy:
            copy.writelines(pieces)
        with suppress(OSError):
            if path.stat().st_size >= _WORTH_KEEPING:
                self._shared(key).hardlink_to(path)

    def forget(self, key: str) -> None:
        with suppress(OSError):
            self._shared(key).unlink()

    def trim(self) -> None:
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT:
                    path.unlink()

    def _shared(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()

    def _keep(self) -> None:
        while True:
            time.sleep(_KEPT / 6)
            for path in list(self._in_use):
                with suppress(OSError):
                    os.utime(path)
            self.trim()
            with self._lock:
                if not self._in_use and not any(self._folder.glob("*")):
                    self._keeper = None
                    return


def _flush(paths: Sequence[Path]) -> None:
    """obstore renames a file into place, but leaves it in the system's cache."""
    for path in paths:
        with path.open("r+b", buffering=0) as file:
            os.fsync(file.fileno())
    for parent in {path.parent for path in paths if os.name == "posix"}:
        folder = os.open(parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if "NoSuchBucket" in str(error):  # not one file's fault
            raise Unavailable("storage", "Its bucket does not exist. Check storage.url.") from error
        raise NotFound("The stored file is missing. Send the document again.") from error
    except (BaseError, OSError) as error:
        if "No space left" in str(error):
            raise Unavailable("storage", "Its disk is full. Free some space.", True) from error
        raise Unavailable("storage", str(error).partition("\n")[0]) from error
