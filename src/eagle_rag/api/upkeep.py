"""Knowledge bases, and the upkeep of the whole. Long work is a job: see /tasks."""

import datetime

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.background import BackgroundTask

from eagle_rag import scratch
from eagle_rag.api.access import Admin, Operator, Paged, Reader, Writer
from eagle_rag.api.replies import Json
from eagle_rag.catalog.jobs import Job
from eagle_rag.records import Listing, Routing
from eagle_rag.remote_calls import Body, threaded
from eagle_rag.upkeep.knowledge_bases import KnowledgeBase

router = APIRouter(tags=["knowledge bases and upkeep"])
_ZIP = {"content": {"application/zip": {"schema": {"type": "string", "format": "binary"}}}}


class NewBase(Body):
    name: str
    description: str = ""
    routing: Routing = "auto"
    instructions: str = ""


class BaseChange(Body):
    description: str | None = None
    routing: Routing | None = None
    instructions: str | None = None


class Rebuild(Body):
    reparse: bool = Field(False, description="Also parse the stored originals again.")


class Verify(Body):
    repair: bool = False


@router.get("/knowledge_bases", response_model=Listing[KnowledgeBase])
def list_knowledge_bases(rag: Reader, window: Paged) -> Response:
    return Json(rag.kbs.list(**window))


@router.post("/knowledge_bases", response_model=KnowledgeBase, status_code=201)
def create_knowledge_base(body: NewBase, rag: Writer) -> Response:
    return Json(rag.kbs.create(**dict(body)), 201)


@router.get("/knowledge_bases/{name}", response_model=KnowledgeBase)
def get_knowledge_base(name: str, rag: Reader) -> Response:
    return Json(rag.kbs.get(name))


@router.patch("/knowledge_bases/{name}", response_model=KnowledgeBase)
def change_knowledge_base(name: str, body: BaseChange, rag: Admin) -> Response:
    return Json(rag.kbs.update(name, **dict(body)))


@router.delete("/knowledge_bases/{name}", response_model=Job, status_code=202)
def delete_knowledge_base(name: str, rag: Admin) -> Response:
    """Its documents are gone at once; the job takes them off the disk."""
    return Json(rag.kbs.delete(name, wait=False), 202)


@router.post("/knowledge_bases/{name}/rebuild", response_model=Job, status_code=202)
def rebuild_knowledge_base(name: str, rag: Admin, body: Rebuild | None = None) -> Response:
    """Index the stored chunks again, with the configured model. Searches go on meanwhile."""
    return Json(rag.kbs.rebuild(name, **dict(body or Rebuild()), wait=False), 202)


@router.post("/admin/verify", response_model=Job, status_code=202)
def verify(rag: Operator, body: Verify | None = None) -> Response:
    """Once the job has ended, its `result` lists the findings."""
    return Json(rag.upkeep.verify(**dict(body or Verify()), wait=False), 202)


@router.post("/admin/compact", response_model=Job, status_code=202)
def compact(rag: Operator) -> Response:
    return Json(rag.upkeep.compact(wait=False), 202)


@router.get("/admin/backup", response_class=Response, responses={200: _ZIP})
def backup(rag: Operator) -> Response:
    """A backup of every namespace, sent as it is made."""
    pieces, name = rag.upkeep.backup_stream(), f"eagle-rag-{datetime.date.today()}.zip"
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    # A caller who hangs up must not leave the database's snapshot open.
    return StreamingResponse(pieces, 200, headers, "application/zip", BackgroundTask(pieces.close))


@router.post(
    "/admin/restore",
    response_model=Job,
    status_code=202,
    openapi_extra={"requestBody": _ZIP},
)
async def restore(request: Request, rag: Operator) -> Response:
    """Load the backup that is the request's body. The job writes the index."""
    await threaded(rag.upkeep.check_restore)
    with scratch.folder(rag.settings.home) as folder:
        with (folder / "backup").open("wb") as file:
            async for piece in request.stream():
                await threaded(file.write, piece)
        return Json(await threaded(rag.upkeep.restore, folder / "backup", wait=False), 202)
