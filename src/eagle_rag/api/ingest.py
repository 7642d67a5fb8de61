"""Accept files, URLs and texts."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Base64Bytes, Field, ValidationError
from starlette.datastructures import FormData, UploadFile

from eagle_rag import disk
from eagle_rag.api.access import Writer, in_namespace
from eagle_rag.api.replies import Json
from eagle_rag.api.shapes import Readers
from eagle_rag.catalog.bases import named_or_own
from eagle_rag.catalog.names import ending_of
from eagle_rag.errors import BadRequest
from eagle_rag.ingest import sources
from eagle_rag.records import Listing, Receipt, Submission, Wait
from eagle_rag.remote_calls import Body, TooLarge, invalid, threaded
from eagle_rag.service import EagleRAG
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.gathering import Gathered

router = APIRouter(tags=["documents"])


class _Labelled(Body):
    source: str | None = Field(None, description="Your own id. Sending it again replaces it.")
    name: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    readers: Readers = None


class Text(_Labelled):
    text: str


class Upload(_Labelled):
    """Give one of `file`, `url`, `text`, `path` and `texts`."""

    url: str | None = None
    text: str | None = None
    path: str | None = Field(None, description="A file or folder in `server.allowed_folders`.")
    texts: list[Text | str] | None = Field(None, max_length=10_000)
    kb_name: str | None = None
    create_kb: bool = Field(True, description="If false, an unknown `kb_name` is refused.")
    plugin_namespace: str | None = None
    wait: Wait = Field("none", description="Reply at this stage, or after server.longest_wait.")


@dataclass(frozen=True)
class Taken(Listing[Receipt]):
    left_out: Sequence[LeftOut] = ()  # what else a folder holds


# At most 100 names, as the time to match a pattern grows steeply with their number.
_Path = Annotated[str, Field(max_length=4096, pattern=r"^[^/\x00]+(/[^/\x00]+){0,99}$")]


class Listed(Body):
    """A folder on the caller's machine. Each path starts with the folder's name."""

    paths: dict[_Path, int | None] = Field(
        max_length=2000, description="Each file's size; null for a folder."
    )
    ignore_files: dict[str, Base64Bytes] = Field({}, description="By path, in base64.")
    kb_name: str | None = None


@dataclass(frozen=True)
class Preview:
    left_out: Sequence[LeftOut]


def _described() -> dict[str, Any]:
    """FastAPI describes one media type for each route, and this one takes two."""
    schema = Upload.model_json_schema()
    schema["properties"]["texts"]["anyOf"][0]["items"]["anyOf"][0] = schema.pop("$defs")["Text"]
    names = ("url", "text", "source", "name", "kb_name", "create_kb", "tags", "metadata", "readers")
    fields: dict[str, Any] = {name: {"type": "string"} for name in names}
    fields |= {"file": {"type": "string", "format": "binary"}, "wait": schema["properties"]["wait"]}
    form = {"type": "object", "properties": fields, "additionalProperties": False}
    content = {"multipart/form-data": {"schema": form}, "application/json": {"schema": schema}}
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/ingest",
    status_code=202,
    response_model=Receipt | Taken,
    responses={200: {"model": Receipt | Taken, "description": "Nothing was new."}},
    openapi_extra=_described(),
)
async def ingest(rag: Writer, request: Request) -> Response:
    """Store a document and queue its job. `texts` and `path` give a list of receipts."""
    if "readers" in request.query_params:  # to pass over it would publish the file
        raise BadRequest("Send `readers` in the body, not in the address.")
    began = await threaded(rag.kbs.names)  # a base that is deleted from now on stays deleted
    if request.headers.get("content-type", "").startswith("application/json"):
        return await threaded(_accept, rag, _checked(await request.body()), None, began)
    largest = rag.settings.server.body_mb * 2**20
    with disk.spooling():
        async with request.form(max_files=1, max_fields=200, max_part_size=largest) as form:
            file = form.get("file")
            if isinstance(file, str):
                raise BadRequest("`file` must be a file, as in `curl -F file=@report.pdf`.")
            return await threaded(_accept, rag, _checked(_fields(form)), file, began)


@router.post("/ingest/preview", response_model=Preview)
def preview(body: Listed, rag: Writer) -> Response:
    """What to leave out when you upload a folder. Nothing is stored."""
    kb_name = named_or_own(rag.access, body.kb_name)
    return Json(Preview(rag.folders.preview(body.paths, body.ignore_files, kb_name)))


def _checked(said: bytes | dict[str, Any]) -> Upload:
    try:
        if isinstance(said, dict):
            return Upload.model_validate(said)
        is_list = said.lstrip().startswith(b"[")
        return Upload.model_validate_json(b'{"texts":%s}' % said if is_list else said)
    except ValidationError as error:
        raise invalid(error.errors()) from None


def _fields(form: FormData) -> dict[str, Any]:
    """Lists come as repeated fields, with commas or as JSON. Only `readers` must not be blank."""
    said: dict[str, Any] = {}
    for name, value in form.multi_items():
        if name == "file" or (value == "" and name != "readers"):
            continue
        if not isinstance(value, str):
            raise BadRequest(f"Send the file in the field `file`, not in {name!r}.")
        if name in ("tags", "readers"):
            listed = value.lstrip().startswith("[")
            parts = (
                value.split(",") if name == "tags" else [value]
            )  # a group's name may have commas
            items = _json(name, value) if listed else filter(str.strip, parts)
            said.setdefault(name, []).extend(items)
        else:
            said[name] = _json(name, value) if name == "metadata" else value
    return said


def _json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadRequest(f"`{name}` is not valid JSON.") from None


def _accept(rag: EagleRAG, said: Upload, file: UploadFile | None, existed: set[str]) -> Response:
    own, rag = rag, in_namespace(rag, said.plugin_namespace)
    kb_name = named_or_own(rag.access, said.kb_name)
    create = said.create_kb and not (rag is own and kb_name in existed)
    found = _submissions(rag, said, file, kb_name)
    receipts = rag.submit(found.items, kb_name, create_kb=create, routes=found.routes)
    if said.wait != "none":
        deadline = time.monotonic() + rag.settings.server.longest_wait
        receipts = rag.wait(receipts, said.wait, enough=lambda _: time.monotonic() > deadline)
    status = 200 if all(receipt.dedup_hit for receipt in receipts) else 202
    if said.texts is not None or said.path is not None:
        taken = found.report(receipts)
        return Json(Taken(taken, len(taken), taken.left_out), status)
    if receipts[0].document_id is None and (fault := receipts[0].error):
        raise (TooLarge if fault.code == "too_large" else BadRequest)(fault.message)
    return Json(receipts[0], status)


def _submissions(rag: EagleRAG, said: Upload, file: UploadFile | None, kb_name: str) -> Gathered:
    if sum(item is not None for item in (file, said.url, said.text, said.path, said.texts)) != 1:
        raise BadRequest("Give exactly one of `file`, `url`, `text`, `path` and `texts`.")
    if file:
        items = [_from_upload(file.file, file.filename or "", file.size, said.source)]
        if said.name and not ending_of(said.name):  # then only the file's own tells its format
            items = [replace(items[0], file_name=items[0].name)]
    elif said.url is not None:
        items = [sources.from_url(said.url, said.source)]
    elif said.text is not None:
        items = [sources.from_text(said.text, said.source)]
    elif said.source is not None or said.name is not None:
        raise BadRequest("`source` and `name` belong to one document; give them with each text.")
    elif said.path is not None:
        found = rag.folders.gather(said.path, kb_name=kb_name, remote=True)
        return replace(found, items=[_label(item, said) for item in found.items])
    else:
        texts = [Text(text=text) if isinstance(text, str) else text for text in said.texts or ()]
        items = [_label(_label(sources.from_text(t.text, t.source), said), t) for t in texts]
        return Gathered(items)
    return Gathered([_label(item, said) for item in items])


def _from_upload(data: IO[bytes], path: str, size: int | None, source: str | None) -> Submission:
    name = path.replace("\\", "/").rpartition("/")[2].strip() or "upload"
    return Submission(name, source, lambda: data, size=size)


def _label(item: Submission, said: _Labelled) -> Submission:
    given = said.model_dump(include={"name", "tags", "metadata", "readers"})
    return replace(item, **{key: value for key, value in given.items() if value is not None})
