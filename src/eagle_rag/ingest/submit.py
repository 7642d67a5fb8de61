"""Take in bytes: check them, store those that are new, and have the catalog accept them."""

import hashlib
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import IO

from eagle_rag import disk
from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import accept, facets
from eagle_rag.catalog.accept import Arrival
from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.holdings import Holdings, Stored
from eagle_rag.catalog.uploads import Revoked, Upload
from eagle_rag.errors import Fatal
from eagle_rag.parsing.refusals import check_size
from eagle_rag.records import Fault, Receipt, Submission
from eagle_rag.storage import Store
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.validation import plain

_BATCH_FILES, _BATCH_BYTES = 500, 8_000_000
_MANY = 100  # files in a batch, after which the tables may have outgrown their statistics


def checked(items: Iterable[Submission]) -> list[Submission]:
    """Check all before any is stored, so that a refused call has changed nothing."""
    return [item if item.fault else _checked(item) for item in items]


@dataclass(frozen=True, slots=True)
class Submitter:
    ledger: Ledger
    store: Store
    file_mb: int
    access: Access

    def submit(self, base: Base, items: Sequence[Submission]) -> list[Receipt]:
        """One receipt for each checked item. On return, their bytes and jobs are durable."""
        receipts: list[Receipt] = []
        size = 0
        for end, item in enumerate(items, 1):
            size += item.size or 0
            if end in (len(receipts) + _BATCH_FILES, len(items)) or size > _BATCH_BYTES:
                receipts += self._submit_batch(base, items[(began := len(receipts)) : end])
                size = 0
                if end - began >= _MANY:
                    self.ledger.db.analyse_if_new()
        return receipts

    def _submit_batch(self, base: Base, batch: Sequence[Submission]) -> list[Receipt]:
        receipts: dict[int, Receipt] = {}
        arrivals: dict[int, Arrival] = {}
        sources = (item.source for item in batch if item.source and not item.fault)
        known = Holdings(self.ledger.db, self.access, base).at(sources)
        with disk.spooling(), ExitStack() as copies:
            for place, item in enumerate(batch):
                if (found := known.get(item.source or "")) and _unchanged(item, found):
                    receipts[place] = accept.receipt(base, found, found.latest, dedup_hit=True)
                    continue
                try:
                    arrivals[place] = self._read(item, copies)
                except Fatal as error:
                    named = (item.name, item.source or "", None, None)
                    fault = Fault(error.code, error.message)
                    receipts[place] = Receipt(*named, "failed", False, fault, base.name)
            if arrivals:
                receipts |= zip(arrivals, self._accept(base, [*arrivals.values()]), strict=True)
        return [receipts[place] for place in range(len(batch))]

    def _read(self, item: Submission, copies: ExitStack) -> Arrival:
        """Into a copy, which cannot change between its hashing and its storing."""
        if item.fault:
            raise Fatal(item.fault.code, item.fault.message)
        if item.open is None:
            return Arrival(item, item.source or "")
        check_size(item.size or 0, self.file_mb)
        copy = copies.enter_context(tempfile.SpooledTemporaryFile(1 << 20))  # noqa: SIM115
        digest, size = hashlib.sha256(), 0
        try:
            with item.open() as source:
                while piece := source.read(1 << 20):
                    check_size(size := size + len(piece), self.file_mb)
                    digest.update(piece)
                    copy.write(piece)
            copy.flush()
        except OSError as error:
            if disk.full_disk(error):  # the copy's, and so no fault of the file
                raise
            raise Fatal("unreadable", f"It cannot be read: {error.strerror or error}.") from None
        sha256 = digest.hexdigest()
        return Arrival(item, item.source or f"sha256:{sha256}", sha256, size, copy)

    def _accept(self, base: Base, arrivals: list[Arrival]) -> list[Receipt]:
        while True:
            with suppress(Revoked), Upload(self.ledger.db, self.store, base.id) as upload:
                self._store_new(base, arrivals, upload)
                return accept.accept(self.ledger, self.access, base, arrivals, upload)

    def _store_new(self, base: Base, arrivals: list[Arrival], upload: Upload) -> None:
        """Write the bytes that the knowledge base lacks, once for each content."""
        accept.match(self.ledger.db, self.access, base, arrivals)
        new, written = [], {}
        for arrival in arrivals:
            arrival.blob = None
        firsts = {(a.sameness, a.twin and a.twin.id): a for a in reversed(arrivals) if a.sha256}
        for arrival in firsts.values():
            version = arrival.twin
            if version is None:
                new.append(arrival)
            elif version.had_trouble and version.blob:  # perhaps its bytes were lost
                written[version.blob] = arrival
        for arrival, key in zip(new, upload.reserve(len(new)), strict=True):
            arrival.blob, written[key] = key, arrival
        if written:
            upload.put({key: _rewound(arrival) for key, arrival in written.items()})


def _rewound(arrival: Arrival) -> IO[bytes]:
    assert arrival.data
    arrival.data.seek(0)
    return arrival.data


def _checked(item: Submission) -> Submission:
    plain(item.name, "A name", 1000)
    for text in filter(lambda text: text is not None, (item.source, item.url)):
        plain(text, "A source", 2000)
    if item.tags is not None:
        item = replace(item, tags=facets.checked_tags(item.tags))
    if item.metadata is not None:
        item = replace(item, metadata=facets.checked_metadata(item.metadata))
    if item.readers is not None:
        item = replace(item, readers=readers.checked(item.readers))
    return item


def _unchanged(item: Submission, document: Stored) -> bool:
    same = bool(item.stamp) and item.stamp == document.stamp and not document.latest.had_trouble
    same &= item.readers is None or readers.stored(item.readers) == document.newest.readers
    said = ("tags", "metadata", "sync_root")
    return same and all(getattr(item, n) in (None, getattr(document.newest, n)) for n in said)
