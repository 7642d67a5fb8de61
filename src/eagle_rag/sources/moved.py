"""A file that has readers must not become open to all by being moved."""

import os
from collections.abc import Iterable

from eagle_rag.catalog import sources
from eagle_rag.catalog.holdings import Holdings
from eagle_rag.catalog.paths import is_on_disk
from eagle_rag.errors import Conflict
from eagle_rag.records import Submission
from eagle_rag.sources.fetching import sha256_of
from eagle_rag.sources.survey import batched


def refuse_to_open(held: Holdings, files: Iterable[Submission]) -> None:
    """Call before any is stored: what came with a moved file is likely as private as it is."""
    if not (held.base and held.base.has_readers):
        return
    inherited = sources.readers_by_place(held.db, held.base.id)
    open_ones = (it for it in files if it.stamp and not (it.readers or inherited(it.source or "")))
    for batch in batched(open_ones, 5000):
        known = held.at(item.source or "" for item in batch)
        new = [item for item in batch if item.source not in known]
        rows = held.with_readers({item.size or 0 for item in new}).values() if new else ()
        away = (row for row in rows if is_on_disk(row.source) and not os.path.lexists(row.source))
        by_bytes = {(row.latest.size, row.latest.sha256): row for row in away}
        sizes = {size for size, _ in by_bytes}
        for item in (item for item in new if item.size in sizes):
            if old := by_bytes.get((item.size or 0, sha256_of(item))):
                who = " ".join(f"--reader {name}" for name in old.readers or ())
                raise Conflict(
                    f"{old.source} has readers, and seems to have moved to {item.source}, where "
                    f"all could read it. Nothing was changed. Sync its new folder with {who}, or "
                    "with --reader everyone."
                )
