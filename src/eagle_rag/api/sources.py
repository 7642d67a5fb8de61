"""Sync a folder, and keep sources that run as jobs."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from eagle_rag.api.access import Paged, Reader, Writer
from eagle_rag.api.replies import Count, Json, some_of
from eagle_rag.api.shapes import Readers
from eagle_rag.catalog.bases import named_or_own
from eagle_rag.catalog.jobs import Job
from eagle_rag.catalog.sources import SyncedFolder
from eagle_rag.records import Listing
from eagle_rag.remote_calls import Body
from eagle_rag.service import EagleRAG
from eagle_rag.sources.sync import KnownSource, Synced

router = APIRouter(tags=["sources"])
Short = Annotated[str, Field(max_length=500)]


class Once(Body):
    """For one run. Neither is ever saved."""

    allow_empty: bool = Field(False, description="Remove the documents of a source that is gone.")
    confirm: bool = Field(False, description="Make the removals that a sync asked to confirm.")


class _Syncing(Once):
    kb_name: str | None = None
    ignore: list[Short] | None = Field(None, max_length=200)
    tags: list[str] | None = Field(None, description="Added to each document's own.")
    readers: Readers = None

    def said(self, rag: EagleRAG) -> dict[str, Any]:
        return dict(self) | {"kb_name": named_or_own(rag.access, self.kb_name), "is_remote": True}


class Sync(_Syncing):
    path: str = Field(description="A folder on the server, within server.allowed_folders.")
    dry_run: bool = False


class NewSource(_Syncing):
    """What is left out stays as it was saved."""

    address: str = Field(max_length=1500, examples=["s3://bucket/prefix"])
    every: float | None = Field(None, ge=0, description="Seconds between runs; 0 for none.")
    options: dict[Short, Short] | None = Field(None, max_length=20, description="Of its kind.")
    link: str | None = Field(None, description="A citation's address, with `{path}` in it.")
    secret: str | None = Field(None, max_length=20_000, description="It is stored encrypted.")
    secret_env: Short | None = Field(None, description="A variable of the server that holds it.")
    secret_file: Short | None = Field(None, description="A file on the server that holds it.")


@router.get("/sync", response_model=Listing[SyncedFolder])
def list_synced_folders(rag: Reader, window: Paged) -> Response:
    return some_of(rag.folders.list(), **window)


@router.post("/sync", response_model=Synced)
def sync_folder(body: Sync, rag: Writer) -> Response:
    """Replies once the changes are stored and their jobs queued."""
    # With its links, so that a repointed one is noticed.
    return Json(
        rag.folders.sync(**body.said(rag) | {"path": Path(body.path).absolute()}, wait="none")
    )


@router.get("/sources", response_model=Listing[KnownSource])
def list_sources(rag: Reader, window: Paged) -> Response:
    return Json(rag.sources.list(**window))


@router.post("/sources", response_model=KnownSource, status_code=202)
def save_source(body: NewSource, rag: Writer) -> Response:
    """Save a source, or change the one with this address, and queue a job that runs it."""
    return Json(rag.sources.add(**body.said(rag)), 202)


@router.get("/sources/{source_id}", response_model=KnownSource)
def get_source(source_id: str, rag: Reader) -> Response:
    return Json(rag.sources.get(source_id))


@router.post("/sources/{source_id}/run", response_model=Job, status_code=202)
def run_source(source_id: str, rag: Writer, body: Once | None = None) -> Response:
    """Or join the job that is under way. Its `result` counts the changes."""
    return Json(rag.sources.run(source_id, **dict(body or Once()), wait=False), 202)


@router.post("/sources/{source_id}/pause", response_model=KnownSource)
def pause_source(source_id: str, rag: Writer) -> Response:
    return Json(rag.sources.pause(source_id))


@router.post("/sources/{source_id}/resume", response_model=KnownSource)
def resume_source(source_id: str, rag: Writer) -> Response:
    return Json(rag.sources.resume(source_id))


@router.delete("/sources/{source_id}", response_model=Count)
def remove_source(source_id: str, rag: Writer, delete_documents: bool = False) -> Response:
    """Forget a source and its secret. The count is of its documents."""
    return Json(Count(rag.sources.remove(source_id, delete_documents=delete_documents)))
