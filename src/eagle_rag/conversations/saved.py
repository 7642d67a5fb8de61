"""A caller's own conversations. Nobody else can list or read them, not even an admin."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, get_args

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.conversations import erasing, export
from eagle_rag.conversations import turns as saved_turns
from eagle_rag.conversations.turns import WITHHELD, Feedback, Rating, SavedTurn
from eagle_rag.db import Condition, Database, Exclusive, Reader
from eagle_rag.db.schema import (
    contents,
    conversations,
    documents,
    knowledge_bases,
    turn_sources,
    turns,
)
from eagle_rag.db.sql import AnyRow, AnySelect, among, now, upsert
from eagle_rag.errors import BadRequest, Conflict, NotFound
from eagle_rag.records import Answer, Listing, Scope, Turn
from eagle_rag.validation import plain, storable

MOST_TURNS = 1000
_NO_BASE = 0  # conversations take turns with each other and with deletions, but not with ingests
_RECALLED, _TITLE, _WORDS = 25, 80, 20


@dataclass(frozen=True, slots=True)
class Conversation:
    conversation_id: str
    title: str  # at first, the start of its first question
    scope: Scope
    created_at: float
    updated_at: float
    turns: Sequence[SavedTurn] = ()  # only when one conversation is asked for


@dataclass(frozen=True, slots=True)
class Exchange:
    """A question that was answered."""

    question: str
    standalone: str  # with what it inherits from earlier ones
    scope: Scope
    kb_ids: Sequence[int]
    answer: Answer
    document_ids: Collection[str]  # that the answer draws on


class Conversations:
    def __init__(self, db: Database, access: Access) -> None:
        self._db, self._access = db, access
        self._whose = {"owner": access.caller.id, "namespace": access.namespace}

    def list(
        self, search: str | None = None, *, limit: int | None = 100, offset: int = 0
    ) -> Listing[Conversation]:
        """The last used first. Each word of `search` must be in a title, question or answer."""
        query = conversations.select().filter_by(**self._whose)
        for word in (search or "").split()[:_WORDS]:
            answered = _has(turns.c.text, word) & saved_turns.is_shown_to(self._access)
            said = sa.exists().where(turns.c.conversation_id == conversations.c.id)
            said = said.where(_has(turns.c.question, word) | answered)
            query = query.where(_has(conversations.c.title, word) | said)
        query = query.order_by(conversations.c.updated_at.desc(), conversations.c.id.desc())
        return self._db.page(query, limit, offset, _conversation)

    def create(self, title: str = "", scope: Scope | None = None) -> Conversation:
        """One with a random id. A question may also name an id of your own, which then begins."""
        title, name = title and plain(title, "A title", 500), secrets.token_hex(8)
        with self._db.exclusive(_NO_BASE) as conn:
            self._begin(conn, name, title, scope or Scope())
        return self.get(name)

    def get(self, conversation_id: str) -> Conversation:
        row = self._row(self._db, conversation_id)
        found = self._db.execute(self._turns_of(row).order_by(turns.c.number))
        return replace(_conversation(row), turns=list(map(saved_turns.saved, found)))

    def export(self, conversation_id: str) -> str:
        """As Markdown."""
        found = self.get(conversation_id)
        return export.as_markdown(found.title or found.conversation_id, found.turns)

    def rename(self, conversation_id: str, title: str) -> Conversation:
        title = plain(title, "A title", 500).strip()
        with self._db.exclusive(_NO_BASE) as conn:
            row = self._row(conn, conversation_id)
            conn.execute(conversations.update().filter_by(id=row.id).values(title=title))
        return replace(_conversation(row), title=title)

    def delete(self, conversation_id: str) -> None:
        """With the feedback that it has shared."""
        with self._db.exclusive(_NO_BASE) as conn:
            row = self._row(conn, conversation_id)
            erasing.remove(conn, row.namespace, conversations.c.id == row.id)

    def rate(
        self,
        conversation_id: str,
        turn: int,
        rating: Rating | None,
        *,
        comment: str = "",
        document_id: str | None = None,
        page: int | None = None,
    ) -> SavedTurn:
        """Share one turn with the admins, or with None take it back.

        `document_id` and `page` say where the answer should have come from.
        """
        if rating not in (None, *get_args(Rating)):
            raise BadRequest("rating must be good or bad.")
        if page is not None and (page < 1 or not document_id):
            raise BadRequest("`page` starts at 1, and needs a `document_id`.")
        comment = comment.strip() and plain(comment, "A comment", 4000)
        feedback = rating and Feedback(rating, comment, document_id, page)
        with self._db.exclusive(_NO_BASE) as conn:
            query = self._turns_of(self._row(conn, conversation_id)).where(turns.c.number == turn)
            if (row := conn.execute(query).first()) is None:
                raise NotFound(f"This conversation has no turn {turn}.")
            if feedback and not row.is_shown:
                raise Conflict(WITHHELD.strip("()"))
            if document_id:
                self._check_place(conn, document_id, page)
            rated = {"feedback": feedback and asdict(feedback), "rated_at": feedback and now()}
            conn.execute(turns.update().filter_by(id=row.id).values(rated))
        return replace(saved_turns.saved(row), feedback=feedback)

    def resume(self, conversation_id: str) -> tuple[Scope, Sequence[Turn]]:
        """Its scope and last turns, for the next question. A new one has neither."""
        plain(conversation_id, "A conversation's id", 200)
        if "/" in conversation_id or not conversation_id.strip("."):  # it must fit in a URL's path
            raise BadRequest("A conversation's id cannot hold a slash, or be only dots.")
        if (row := self._find(self._db, conversation_id)) is None:
            return Scope(), []
        query = self._turns_of(row).order_by(turns.c.number.desc()).limit(_RECALLED)
        last, history = self._db.execute(query).all(), []
        if last and last[0].number >= MOST_TURNS:
            raise Conflict(f"A conversation has at most {MOST_TURNS:,} turns. Begin another.")
        for turn in reversed(last):
            said = turn.text if turn.is_shown else WITHHELD
            history += [Turn("user", turn.question), Turn("assistant", said)]
        return Scope(**row.scope), history

    def add(self, conversation_id: str, exchange: Exchange) -> int:
        """Returns the turn's number."""
        question, ids = storable(exchange.question), set(exchange.document_ids)
        title = " ".join(question.split())
        title = title if len(title) <= _TITLE else title[: _TITLE - 1] + "…"
        with self._db.exclusive(_NO_BASE) as conn:
            own = self._begin(conn, conversation_id, title, exchange.scope)
            last = sa.select(sa.func.max(turns.c.number)).filter_by(conversation_id=own)
            number: int = (conn.scalar(last) or 0) + 1
            row = {"conversation_id": own, "number": number, "question": question}
            present = conn.scalars(
                sa.select(documents.c.id).where(among(documents.c.id, ids))
            ).all()
            if len(present) == len(ids):  # or one was deleted while the answer was written
                answer = replace(exchange.answer, turn=number)
                row |= saved_turns.packed(answer, storable(exchange.standalone))
            insert = turns.insert().values(**row, kb_ids=exchange.kb_ids, created_at=now())
            turn_id = conn.execute(insert.returning(turns.c.id)).scalar_one()
            if sources := [{"turn_id": turn_id, "document_id": item} for item in present]:
                conn.execute(turn_sources.insert(), sources)
        return number

    def hand_over(self, key_id: str) -> None:
        """Give all of them, in every namespace, to a new key by which the caller will be known."""
        self._access.require("admin", everywhere=True)
        own = conversations.update().filter_by(owner=self._access.caller.id)
        with self._db.exclusive(_NO_BASE) as conn:
            conn.execute(own.values(owner=f"key:{key_id}"))

    def _begin(self, conn: Exclusive, name: str, title: str, scope: Scope) -> int:
        """Or go on with it, in this scope."""
        latest = {"scope": _stored(scope), "updated_at": now()}
        new = {**self._whose, **latest, "name": name, "title": title, "created_at": now()}
        kept = sa.func.coalesce(sa.func.nullif(conversations.c.title, ""), title)
        change = (
            upsert(conn, conversations)
            .values(new)
            .on_conflict_do_update(
                index_elements=["owner", "namespace", "name"], set_=latest | {"title": kept}
            )
        )
        return int(conn.execute(change.returning(conversations.c.id)).scalar_one())

    def _find(self, db: Reader, name: str) -> AnyRow | None:
        return db.execute(conversations.select().filter_by(**self._whose, name=name)).first()

    def _row(self, db: Reader, name: str) -> AnyRow:
        if (row := self._find(db, name)) is None:
            advice = "`eagle-rag conversations list` shows them."
            raise NotFound(f"You have no conversation {name!r}. {advice}")
        return row

    def _turns_of(self, row: AnyRow) -> AnySelect:
        return saved_turns.select(self._access).where(turns.c.conversation_id == row.id)

    def _check_place(self, db: Reader, document_id: str, page: int | None) -> None:
        query = sa.select(contents.c.survey).join_from(documents, knowledge_bases)
        query = query.join(contents, contents.c.id == documents.c.latest_id)
        query = query.where(documents.c.id == document_id, readers.visible(self._access))
        if (row := db.execute(query).first()) is None:
            raise NotFound(f"There is no document with the id {document_id!r}.")
        if page and page > ((row.survey or {}).get("pages") or 0):
            raise BadRequest(f"That document has no page {page}.")


def _has(column: sa.Column[str], word: str) -> Condition:
    return column.icontains(word, autoescape=True)


def _conversation(row: AnyRow) -> Conversation:
    return Conversation(row.name, row.title, Scope(**row.scope), row.created_at, row.updated_at)


def _stored(scope: Scope) -> Any:
    values = {item.name: getattr(scope, item.name) for item in fields(scope)}
    plainly = {k: v if isinstance(v, str | Mapping | None) else list(v) for k, v in values.items()}
    return to_jsonable_python(plainly)
