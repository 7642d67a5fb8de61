"""A client that remembers what it was promised, and then holds the service to it."""

import io
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

import httpx
import sqlalchemy as sa

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import spaces
from eagle_rag.catalog.jobs import JobFilter
from eagle_rag.db import schema
from eagle_rag.errors import Unavailable
from eagle_rag.records import Submission
from eagle_rag.tasks.state import UNFINISHED
from tests.faults.wiretap import at_work
from tests.inside import beside


@dataclass
class Verdict:
    kept: int = 0
    deleted: int = 0
    replayed: int = 0  # dead letters of good files, whose every try met a fault
    lost: list = field(default_factory=list)
    stuck: list = field(default_factory=list)
    duplicated: list = field(default_factory=list)
    undeleted: list = field(default_factory=list)

    @property
    def faults(self):
        return self.lost + self.stuck + self.duplicated + self.undeleted


def _put_off(job):
    """A second purge, which waits for any late write of a killed worker."""
    return job.kind == "purge" and not job.token and (job.due_at or 0) > job.created_at


class Library:
    def __init__(self, rag, api=None):
        """With `api`, an address, files are sent over HTTP."""
        self.rag, self._api = rag, api
        self.files, self.ids, self.deleted = {}, {}, {}  # by source
        # Only these are deleted or replaced, so that the rest stay to show what faults did to them.
        self.expendable = set()
        self.broken = 0  # uploads that the API's death cut short
        self.uploading = threading.Event()
        self._http = api and httpx.Client(trust_env=False, timeout=60)

    def send(self, file, source=None):
        """Upload until it is acknowledged, as a careful client would."""
        source = source or uuid.uuid4().hex
        document_id = self.insist(lambda: self._upload(file, source))
        self.files[source], self.ids[source] = file, document_id
        return source

    def delete(self, source):
        self.insist(lambda: self.rag.documents.delete([self.ids[source]]))
        self.deleted[source] = self.files.pop(source)

    def query(self, statement):
        def read():
            with beside(self.rag).db.read() as conn:
                return conn.execute(statement).all()

        return self.insist(read)

    def unfinished(self):
        jobs = schema.jobs
        return self.query(sa.select(jobs).where(jobs.c.state.in_(UNFINISHED)))

    def settle(self, patience, due_only=False):
        """Wait until no job is left, or none has moved for `patience` seconds. Give those left."""
        seen, since = None, time.monotonic()
        while left := [job for job in self.unfinished() if not (due_only and _put_off(job))]:
            if (moves := {(job.job_id, job.step, job.done) for job in left}) != seen:
                seen, since = moves, time.monotonic()
            if time.monotonic() - since > patience:
                break
            time.sleep(0.1)
        return left

    def audit(self, patience=90):
        verdict = Verdict(len(self.files), len(self.deleted))
        left = self.settle(patience)
        letters = self.rag.jobs.list(JobFilter(dead_letter=True), limit=None).items
        if ids := [job.job_id for job in letters if not (job.name or "").startswith("poison")]:
            verdict.replayed = len(self.rag.jobs.retry_all(JobFilter(ids)))
            left = self.settle(patience)
        verdict.stuck = [f"{job.job_id} is {job.state} in {job.step}" for job in left]
        listed = {
            document.source: document for document in self.rag.documents.list(limit=None).items
        }
        verdict.undeleted += [f"{source} is listed" for source in listed.keys() - self.files.keys()]
        for source, file in self.files.items():
            if source in listed:
                self._check(file, listed[source], verdict)
            else:
                verdict.lost.append(f"{file.name} is not listed")
        self._check_leftovers(verdict)
        self._check_searches(verdict)
        return verdict

    def _check(self, file, document, verdict):
        outcome = (document.status, document.error and document.error.code)
        if outcome != (("failed", file.error) if file.error else ("ready", None)):
            verdict.lost.append(f"{file.name} is {document.status}: {document.error}")
        if document.status != "ready":
            return
        documents, stores = self.rag.documents, beside(self.rag)
        if b"".join(documents.file(document.document_id)) != file.data:
            verdict.lost.append(f"{file.name} has other bytes")
        chunks = documents.chunks(document.document_id, limit=None).items
        for mark in file.marks:
            if (count := sum(chunk.text.count(mark) for chunk in chunks)) != 1:
                found = verdict.duplicated if count else verdict.lost
                found.append(f"{file.name} has {mark} {count} times")
        ids, index = [documents.original(document.document_id).content_id], stores.indexes["core"]
        ((kb_id,),) = self.query(sa.select(schema.contents.c.kb_id).filter_by(id=ids[0]))
        text = spaces.collection_name(spaces.TEXT, stores.spaces.encoders().identity)
        visual = spaces.collection_name(spaces.VISUAL, stores.spaces.visual.identity)
        wanted = sorted(int(chunk.chunk_id) for chunk in chunks)
        tiles = [keys.key(ids[0], n + 1, keys.Layer.PICTURE, at) for at, n in enumerate(file.tiles)]
        for what, expected, present in (
            ("keywords", wanted, index.term_keys("chunk", ids)),
            ("vectors", wanted, index.vector_keys(text, kb_id, ids)),
            ("tiles", tiles, index.vector_keys(visual, kb_id, ids)),
        ):
            if sorted(present) != expected:
                found = verdict.duplicated if len(present) > len(expected) else verdict.lost
                found.append(f"{file.name} has {len(present)} {what}, not {len(expected)}")
        told = sa.select(schema.notifications.c.kind).filter_by(job_id=document.job_id)
        if (count := Counter(self.query(told))["ingest_complete",]) != 1:
            (verdict.duplicated if count else verdict.lost).append(f"{file.name}: {count} notices")

    def _check_leftovers(self, verdict):
        documents, stores = schema.documents, beside(self.rag)
        alive = {
            n for row in self.query(sa.select(*documents.c["content_id", "latest_id"])) for n in row
        }
        stored = dict(self.query(sa.select(*schema.contents.c["id", "blob"])))
        chunked = {keys.content_of(key) for (key,) in self.query(sa.select(schema.chunks.c.key))}
        places = {
            "contents": stored,
            "chunks": chunked,
            "index": stores.indexes["core"].content_ids(),
        }
        for place, found in places.items():
            verdict.undeleted += [f"content {n} is still in {place}" for n in set(found) - alive]
        if {key for key, _ in stores.store.listing()} - set(stored.values()):
            self.rag.upkeep.compact()  # which takes what killed uploads left
        if strays := {key for key, _ in stores.store.listing()} - set(stored.values()):
            verdict.undeleted.append(f"{len(strays)} stored files belong to no document")

    def _check_searches(self, verdict):
        """The keys were compared above, so a few searches are enough."""

        def found(file):
            results = self.insist(lambda: self.rag.search(file.marks[-1], mode="text", top_k=50))
            return any(file.marks[-1] in hit.text for hit in results.hits)

        for files, expected in ((self.files, True), (self.deleted, False)):
            for file in [f for f in files.values() if len(f.marks) > 1][-2:]:
                if found(file) != expected:
                    (verdict.lost if expected else verdict.undeleted).append(f"search: {file.name}")

    def _upload(self, file, source):
        if self._api:
            self.uploading.set()
            try:
                sent = {"files": {"file": (file.name, file.data)}, "data": {"source": source}}
                reply = self._http.post(f"{self._api}/ingest", **sent)
            except httpx.ConnectError:
                raise
            except httpx.TransportError:
                self.broken += 1
                raise
            finally:
                self.uploading.clear()
            if reply.status_code == 503:
                raise Unavailable("api", reply.text)
            document_id = reply.raise_for_status().json()["document_id"]
        else:
            item = Submission(file.name, source=source, open=lambda: io.BytesIO(file.data))
            (receipt,) = self.rag.submit([item])
            document_id = receipt.document_id
        return document_id

    def insist(self, call):
        deadline = time.monotonic() + 240
        while True:
            try:
                with at_work():
                    return call()
            except (Unavailable, httpx.TransportError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
