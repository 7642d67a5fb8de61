"""Original files, in a folder or on S3."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from eagle_rag.config.deployment import Storage
from eagle_rag.errors import NotFound, Unavailable


class Store:
    def __init__(self, settings: Storage, home: Path) -> None:
        self._url = settings.url or str(home / "files")
        self.folder = None if "://" in self._url else Path(self._url).expanduser().absolute()

    @cached_property
    def _store(self) -> ObjectStore:
        return LocalStore(self.folder, mkdir=True) if self.folder else from_url(self._url)

    def put(self, data: IO[bytes], key: str | None = None) -> str:
        """Store bytes durably. A new key is never used again, so a late purge cannot touch it."""
        name = uuid.uuid4().hex
        key = key or f"originals/{name[:2]}/{name}"
        with _translated():
            obstore.put(self._store, key, data)
            if self.folder:
                _flush(self.folder / key)
        return key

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
        folder = Path(tempfile.mkdtemp(prefix="eagle-rag-"))
        try:
            with _translated(), (folder / "original").open("wb") as copy:
                copy.writelines(self.stream(key))
            yield folder / "original"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            with _translated(), suppress(FileNotFoundError):
                obstore.delete(self._store, key)

    def listing(self) -> Iterator[tuple[str, float]]:
        """Every key, with the time when it was written."""
        with _translated():
            for batch in obstore.list(self._store, "originals"):
                yield from ((item["path"], item["last_modified"].timestamp()) for item in batch)

    def probe(self) -> None:
        with _translated():
            obstore.put(self._store, "probe", b"writable")


def _flush(path: Path) -> None:
    """obstore renames a file into place, but leaves it in the system's cache."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NotFound("The stored file is missing. Send the document again.") from error
    except (BaseError, OSError) as error:
        raise Unavailable("storage", str(error).partition("\n")[0]) from error
