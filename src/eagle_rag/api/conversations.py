"""Saved conversations, and feedback on their answers."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import Field

from eagle_rag.api.access import Admin, Paged, Reader
from eagle_rag.api.replies import Json
from eagle_rag.api.shapes import ScopeFilter
from eagle_rag.conversations.feedback import RatedTurn
from eagle_rag.conversations.saved import MOST_TURNS, Conversation
from eagle_rag.conversations.turns import Rating, SavedTurn
from eagle_rag.records import Listing
from eagle_rag.remote_calls import Body

router = APIRouter(tags=["conversations"])
Number = Annotated[int, Path(ge=1, le=2 * MOST_TURNS)]
_ONE, _FEEDBACK = "/conversations/{conversation_id}", "/turns/{turn}/feedback"


class NewConversation(Body):
    title: str = ""
    scope_filter: ScopeFilter = ScopeFilter()


class Title(Body):
    title: str


class Verdict(Body):
    rating: Rating
    comment: str = ""
    document_id: str | None = Field(None, description="Where the answer should have come from.")
    page: int | None = Field(None, ge=1, le=10**6)


def _download(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/conversations", response_model=Listing[Conversation])
def list_conversations(
    rag: Reader,
    window: Paged,
    search: Annotated[str | None, Query(max_length=1000, description="Words of it.")] = None,
) -> Response:
    """Your own, the last used first."""
    return Json(rag.conversations.list(search, **window))


@router.post("/conversations", response_model=Conversation, status_code=201)
def create_conversation(rag: Reader, body: NewConversation | None = None) -> Response:
    """Give its `conversation_id` with each question. An id of your own needs no such call."""
    body = body or NewConversation()
    return Json(rag.conversations.create(body.title, body.scope_filter.scope()), 201)


@router.get(_ONE, response_model=Conversation)
def get_conversation(conversation_id: str, rag: Reader) -> Response:
    """A turn's `answer` is null if it drew on a document that you can no longer read."""
    return Json(rag.conversations.get(conversation_id))


@router.patch(_ONE, response_model=Conversation)
def rename_conversation(conversation_id: str, body: Title, rag: Reader) -> Response:
    return Json(rag.conversations.rename(conversation_id, body.title))


@router.delete(_ONE, status_code=204)
def delete_conversation(conversation_id: str, rag: Reader) -> Response:
    rag.conversations.delete(conversation_id)
    return Response(status_code=204)


@router.get(_ONE + "/markdown", **_download("text/markdown"))
def export_conversation(conversation_id: str, rag: Reader) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="conversation.md"'}
    return Response(rag.conversations.export(conversation_id), 200, headers, "text/markdown")


@router.put(_ONE + _FEEDBACK, response_model=SavedTurn)
def give_feedback(conversation_id: str, turn: Number, body: Verdict, rag: Reader) -> Response:
    """This shares the turn, and no other, with the admins."""
    return Json(rag.conversations.rate(conversation_id, turn, **dict(body)))


@router.delete(_ONE + _FEEDBACK, response_model=SavedTurn)
def withdraw_feedback(conversation_id: str, turn: Number, rag: Reader) -> Response:
    return Json(rag.conversations.rate(conversation_id, turn, None))


@router.get("/admin/feedback", response_model=Listing[RatedTurn])
def list_feedback(
    rag: Admin, window: Paged, rating: Rating | None = None, kb_name: str | None = None
) -> Response:
    """The turns that readers have rated, the last first."""
    return Json(rag.feedback.list(rating, kb_name, **window))


@router.get("/admin/feedback/questions", **_download("application/jsonl"))
def export_feedback(rag: Admin, kb_name: str | None = None) -> Response:
    """A set for `eagle-rag eval`."""
    lines = "".join(f"{json.dumps(line)}\n" for line in rag.feedback.questions(kb_name))
    headers = {"Content-Disposition": 'attachment; filename="queries.jsonl"'}
    return Response(lines, 200, headers, "application/jsonl")
