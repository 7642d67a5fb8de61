"""The Python API for folders on disk: what they hold, and watching one."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, sources
from eagle_rag.catalog.holdings import Holdings
from eagle_rag.catalog.sources import SyncedFolder
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.errors import BadRequest, Conflict, EagleError, Forbidden, Unavailable
from eagle_rag.sources import allowed, links, preview
from eagle_rag.sources.folder import watching
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.gathering import Gathered, gather
from eagle_rag.sources.sync import Sources, Synced


class Folders:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        access: Access,
        syncs: Sources,
        start_jobs: Callable[[], None],
    ) -> None:
        self._settings, self._db, self._access = settings, db, access
        self._syncs, self._start = syncs, start_jobs

    def list(self) -> Sequence[SyncedFolder]:
        return sources.last_syncs(self._db, self._access)

    def gather(
        self, *places: str | os.PathLike[str], kb_name: str, remote: bool = False
    ) -> Gathered:
        """What these files, folders and URLs hold. A `remote` caller's must be allowed paths."""
        home, held = self._settings.home, self._held(kb_name)
        if not remote:
            return gather(places, home, held)
        paths = [Path(place).absolute() for place in places]  # so that none is read as a URL
        found = gather(
            paths, home, held, allowed.path_check(self._settings, self._db, self._access)
        )
        for item in found.items:  # one link to a path that is refused refuses them all
            if item.fault and item.fault.code == Forbidden.code:
                raise Forbidden(item.fault.message)
        return found

    def preview(
        self, paths: Mapping[str, int | None], ignore_files: Mapping[str, bytes], kb_name: str
    ) -> Sequence[LeftOut]:
        """What a walk would leave out of a folder that is on the caller's machine."""
        return preview.left_out(self._held(kb_name), paths, ignore_files)

    def follow(self, base: bases.Base, routes: Sequence[links.Route]) -> None:
        """Let a repointed link take its documents along, so that its new files replace them."""
        self._access.require("write", base.name)
        for route in routes:
            links.follow(self._db, self._access, base, route)

    def sync(self, path: str | os.PathLike[str], **options: Any) -> Synced:
        """As `Sources.sync`, for what is a path however it is spelt."""
        return self._syncs.sync(Path(path), **options)

    def watch(
        self,
        path: str | os.PathLike[str],
        *,
        kb_name: str = bases.DEFAULT,
        rescan: float = 300,
        stop: threading.Event | None = None,
        **options: Any,
    ) -> Iterator[Synced | EagleError]:
        """Sync now, after each change, and every `rescan` seconds, as shares miss events.

        Takes the options of `sync`, but for `confirm`. A folder or a server that is away, or a
        removal that needs confirming, yields its error. Once the knowledge base is deleted, the
        watch raises NotFound.
        """
        if options.get("confirm"):
            raise BadRequest("A watch cannot confirm removals that nobody has seen. Sync once.")
        named, home = links.as_named(path), self._settings.home.resolve()
        options.setdefault("wait", "none")
        self._start()
        base = None
        for _ in watching.occasions(named, home, rescan, stop or threading.Event()):
            try:
                if base := base or bases.find(self._db, self._access, kb_name):
                    bases.require_alive(self._db, base)  # by its id: a new one may have its name
                    options["create_kb"] = False
                done = self.sync(named, kb_name=kb_name, **options)
                base = base or bases.find(self._db, self._access, kb_name)
                options["create_kb"] = False
                yield done
            except (Conflict, Unavailable) as error:
                yield error

    def _held(self, kb_name: str) -> Holdings:
        return Holdings(self._db, self._access, bases.find(self._db, self._access, kb_name))
