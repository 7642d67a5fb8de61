"""The turns that readers have rated, as admins see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.conversations import turns as saved_turns
from eagle_rag.conversations.turns import Feedback, Rating
from eagle_rag.db import Database
from eagle_rag.db.schema import api_keys, conversations, documents, knowledge_bases, people, turns
from eagle_rag.db.sql import AnyRow, AnySelect, among
from eagle_rag.records import Answer, Listing


@dataclass(frozen=True, slots=True)
class RatedTurn:
    caller: str
    caller_name: str
    question: str  # with what it inherited from earlier ones
    answer: Answer
    feedback: Feedback
    kb_names: Sequence[str]
    rated_at: float


_OWNER = conversations.c.owner
_NAME = sa.func.coalesce(
    sa.select(people.c.name).where(people.c.id == _OWNER).scalar_subquery(),
    sa.select(api_keys.c.name).where("key:" + api_keys.c.id == _OWNER).scalar_subquery(),
    _OWNER,
)


class SharedTurns:
    """An admin sees a turn if they are one in each knowledge base that it searched."""

    def __init__(self, db: Database, access: Access) -> None:
        access.require("admin")
        self._db, self._access = db, access
        own = sa.select(*knowledge_bases.c["id", "name"]).where(access.condition("admin"))
        self._bases: dict[int, str | None] = dict(db.execute(own).all())

    def list(
        self,
        rating: Rating | None = None,
        kb_name: str | None = None,
        *,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[RatedTurn]:
        """The last rated first."""
        ids = self._matching(rating, kb_name)
        query = saved_turns.select(self._access).where(among(turns.c.id, ids[offset:][:limit]))
        query = _in_order(query.add_columns(_OWNER, _NAME.label("name")))
        return Listing(
            [self._rated(row) for row in self._db.execute(query) if row.is_shown], len(ids)
        )

    def questions(self, kb_name: str | None = None) -> Iterator[dict[str, Any]]:
        """The lines of a `queries.jsonl`: each question whose answer's place is known, once."""
        rated = self.list(kb_name=kb_name, limit=None).items
        places = [(turn.question, _places(turn)) for turn in rated]
        wanted = among(documents.c.id, {item for _, some in places for item, _ in some})
        query = sa.select(*documents.c["id", "name"]).join(knowledge_bases)
        query = query.where(wanted, readers.visible(self._access))
        names, done = dict(self._db.execute(query).all()), set()
        for question, some in places:
            relevant = [{"document": names[it], "page": page} for it, page in some if it in names]
            if relevant and question not in done:
                done.add(question)
                yield {"query": question, "relevant": relevant}

    def _matching(self, rating: Rating | None, kb_name: str | None) -> Sequence[int]:
        query = sa.select(*turns.c["id", "kb_ids", "feedback"]).where(turns.c.rated_at.is_not(None))
        query = _in_order(query.where(saved_turns.is_shown_to(self._access)))
        return [
            row.id
            for row in self._db.execute(
                query.where(conversations.c.namespace == self._access.namespace)
            )
            if (self._access.is_operator or (row.kb_ids and self._bases.keys() >= {*row.kb_ids}))
            and rating in (None, row.feedback["rating"])
            and kb_name in (None, *self._names(row))
        ]

    def _names(self, row: AnyRow) -> Sequence[str]:
        return [name for item in row.kb_ids if (name := self._bases.get(item))]

    def _rated(self, row: AnyRow) -> RatedTurn:
        turn = saved_turns.saved(row)
        assert turn.answer and turn.feedback
        said = (row.answer["standalone"], turn.answer, turn.feedback)
        return RatedTurn(row.owner, row.name, *said, self._names(row), row.rated_at)


def _in_order(query: AnySelect) -> AnySelect:
    return query.join_from(turns, conversations).order_by(turns.c.rated_at.desc(), turns.c.id)


def _places(turn: RatedTurn) -> list[tuple[str, int | None]]:
    if turn.feedback.document_id:
        return [(turn.feedback.document_id, turn.feedback.page)]
    cited = turn.answer.citations if turn.feedback.rating == "good" else ()
    return list(dict.fromkeys((citation.document_id, citation.page) for citation in cited))
