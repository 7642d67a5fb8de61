"""Keys, people, the audit trail and usage."""

import itertools
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from eagle_rag.access.audit import Action, AuditFilter, Entry
from eagle_rag.access.keys import Key, NewKey
from eagle_rag.access.people import Person
from eagle_rag.access.rights import OWNER, Role
from eagle_rag.access.usage import Usage
from eagle_rag.api.access import Admin, Operator, Paged, Reader
from eagle_rag.api.replies import Json, some_of
from eagle_rag.errors import Conflict
from eagle_rag.records import Listing
from eagle_rag.remote_calls import Body

router = APIRouter(tags=["people and keys"])
Moment = Annotated[float | None, Query(ge=0, le=1e11, description="Unix seconds.")]


class KeyRequest(Body):
    name: str
    role: Role = "read"
    kb_names: list[str] | None = Field(None, max_length=1000, description="Or all.")
    groups: list[str] = Field([], description="For documents that have `readers`.")
    expires_at: float | None = Field(None, description="Unix seconds. Or never.")


class Whom(Body):
    id: str


@router.get("/admin/keys", response_model=Listing[Key])
def list_keys(rag: Operator, window: Paged) -> Response:
    return some_of(rag.keys.list(), **window)


@router.post("/admin/keys", status_code=201, response_model=NewKey)
def create_key(body: KeyRequest, rag: Operator) -> Response:
    """The reply has the key, which is never shown again."""
    if rag.access.caller is OWNER and (body.role != "admin" or body.kb_names is not None):
        raise Conflict(
            "From the first key on, every caller needs one. So that you keep your own access, "
            "make the first an admin key for all knowledge bases."
        )
    made = rag.keys.create(**dict(body))
    if rag.access.caller is OWNER:
        rag.conversations.hand_over(made.id)
    return Json(made, 201)


@router.delete("/admin/keys/{key_id}", response_model=Key)
def revoke_key(key_id: str, rag: Operator) -> Response:
    return Json(rag.keys.revoke(key_id))


@router.get("/admin/people", response_model=Listing[Person])
def list_people(rag: Operator, window: Paged) -> Response:
    """Everyone who has signed in."""
    return Json(rag.people.list(**window))


@router.post("/admin/people/sign-out", response_model=Person)
def sign_out_person(body: Whom, rag: Operator) -> Response:
    """End a person's sessions, and refuse the tokens that their agents now have."""
    return Json(rag.people.sign_out(body.id))


@router.get(
    "/admin/audit", response_model=Listing[Entry], responses={200: {"content": {"text/csv": {}}}}
)
def list_audit(
    rag: Admin,
    window: Paged,
    caller: Annotated[str | None, Query(description="An id or a name.")] = None,
    action: Action | None = None,
    target: str | None = None,
    kb_name: str | None = None,
    since: Moment = None,
    until: Moment = None,
    format: Annotated[Literal["json", "csv"], Query(description="CSV has every match.")] = "json",
) -> Response:
    """Who did what, the newest first."""
    which = AuditFilter(caller, action, target, kb_name, since, until)
    if format == "json":
        return Json(rag.audit.list(which, **window))
    pieces, headers = (
        rag.audit.csv(which),
        {"Content-Disposition": 'attachment; filename="audit.csv"'},
    )
    start = [next(pieces), next(pieces, "")]  # so that a fault still gets its status
    return StreamingResponse(itertools.chain(start, pieces), 200, headers, "text/csv")


@router.get("/usage", response_model=Listing[Usage])
def list_usage(
    rag: Reader, window: Paged, days: Annotated[int, Query(ge=1, le=400)] = 30
) -> Response:
    """Requests and tokens by caller. Only an admin of all knowledge bases gets others'."""
    return some_of(rag.usage(days), **window)
