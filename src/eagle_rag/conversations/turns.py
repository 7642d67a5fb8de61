"""A saved turn, and whether a caller may still see its answer."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.db import Condition
from eagle_rag.db.schema import documents, knowledge_bases, turn_sources, turns
from eagle_rag.db.sql import AnyRow, AnySelect
from eagle_rag.records import Answer
from eagle_rag.validation import storable

WITHHELD = "(This answer drew on a document that was deleted, or that you may no longer read.)"
Rating = Literal["good", "bad"]


@dataclass(frozen=True, slots=True)
class Feedback:
    rating: Rating
    comment: str = ""
    document_id: str | None = None  # where the answer should have come from
    page: int | None = None


@dataclass(frozen=True, slots=True)
class SavedTurn:
    number: int
    question: str
    answer: Answer | None  # None if a document that it drew on was deleted, or is now out of sight
    created_at: float
    feedback: Feedback | None = None


def is_shown_to(access: Access) -> Condition:
    hidden = sa.select(turn_sources.c.turn_id).select_from(
        turn_sources.join(documents).join(knowledge_bases)
    )
    hidden = hidden.where(turn_sources.c.turn_id == turns.c.id, ~readers.visible(access))
    return turns.c.text.is_not(None) & ~hidden.correlate(turns).exists()


def select(access: Access) -> AnySelect:
    return sa.select(turns, is_shown_to(access).label("is_shown"))


def saved(row: AnyRow) -> SavedTurn:
    if not row.is_shown:
        return SavedTurn(row.number, row.question, None, row.created_at)
    answer = _answers().validate_python(row.answer["reply"] | {"answer": row.text})
    feedback = row.feedback and Feedback(**row.feedback)
    return SavedTurn(row.number, row.question, answer, row.created_at, feedback)


def packed(answer: Answer, standalone: str) -> dict[str, Any]:
    """`standalone` is the question with what it inherits from earlier ones."""
    # Boxes come from the database as lists, which would be warned of.
    reply = _answers().dump_python(answer, mode="json", exclude={"answer"}, warnings=False)
    return {"text": storable(answer.answer), "answer": {"reply": reply, "standalone": standalone}}


@cache
def _answers() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)
