"""The OpenAI chat protocol, in which each knowledge base is a model."""

import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from eagle_rag.answer.citations import place, workings
from eagle_rag.api import streams
from eagle_rag.api.access import Reader
from eagle_rag.api.chat_chores import chore_reply
from eagle_rag.api.replies import Json
from eagle_rag.api.search import Pieces, answering, whole
from eagle_rag.api.shapes import Message, Question, ScopeFilter
from eagle_rag.errors import BadRequest
from eagle_rag.records import Answer, Citation, Degraded, Hit, Spent
from eagle_rag.retrieval.search import LONGEST_QUERY
from eagle_rag.upkeep.knowledge_bases import KnowledgeBase

router = APIRouter(prefix="/v1", tags=["chat"])
_RULE = "\n\n---\n"  # between an answer and its sources
_TURNS, _TURN_CHARACTERS, _INSTRUCTIONS = 50, 100_000, 20_000


class Part(BaseModel):
    text: str | None = None


class ChatMessage(BaseModel):
    role: str
    content: str | list[Part] | None = None

    def words(self) -> str:
        parts = [Part(text=self.content)] if isinstance(self.content, str) else self.content or ()
        text = "\n".join(part.text for part in parts if part.text)
        return text.partition(_RULE)[0] if self.role == "assistant" else text


class Chat(BaseModel):
    """Other fields are ignored: clients send what their models take."""

    model: str = Field(description="A knowledge base.", examples=["default"])
    messages: list[ChatMessage] = Field(min_length=1, max_length=10_000)
    stream: bool | None = False
    scope_filter: ScopeFilter | None = None

    def question(self) -> Question:
        turns = [turn for turn in self.messages if turn.role in ("user", "assistant")]
        if not turns or turns[-1].role != "user":
            raise BadRequest("The last message must be the user's question.")
        if len(query := turns.pop().words()) > LONGEST_QUERY:
            raise BadRequest(f"A question may have at most {LONGEST_QUERY:,} characters.")
        history = [
            Message(role="user" if turn.role == "user" else "assistant", content=words)
            for turn in turns[-_TURNS:]
            if (words := turn.words()[:_TURN_CHARACTERS])
        ]
        told = (turn.words() for turn in self.messages if turn.role in ("system", "developer"))
        return Question(
            query=query,
            history=history,
            kb_name=self.model,
            scope_filter=self.scope_filter,
            instructions="\n".join(told)[:_INSTRUCTIONS],
        )


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    created: int
    object: Literal["model"] = "model"
    owned_by: str = "eagle-rag"


@dataclass(frozen=True, slots=True)
class Models:
    data: Sequence[Model]
    object: Literal["list"] = "list"


@dataclass(frozen=True, slots=True)
class Completion:
    id: str
    object: str
    created: int
    model: str
    choices: Sequence[dict[str, Any]]
    citations: Sequence[Citation] = ()
    degraded: Sequence[Degraded] = ()
    pending: int = 0
    closest: Sequence[Hit] = ()
    usage: dict[str, int] | None = None


@router.get("/models", response_model=Models)
def list_models(rag: Reader) -> Response:
    return Json(Models([_model(base) for base in rag.kbs.list().items]))


@router.get("/models/{model}", response_model=Model)
def get_model(model: str, rag: Reader) -> Response:
    return Json(_model(rag.kbs.get(model)))


@router.post("/chat/completions", response_model=Completion, responses=streams.DESCRIBED)
async def chat(body: Chat, rag: Reader, request: Request) -> Response:
    """Answer the last message. Sources and warnings end the text, as chat clients show only it."""
    chore = chore_reply(body.messages[-1].words())
    pieces = _said(chore) if chore else await answering(request, rag, body.question())
    kind = "chat.completion.chunk" if body.stream else "chat.completion"
    head = (f"chatcmpl-{secrets.token_hex(12)}", kind, int(time.time()), body.model)
    roles = iter([{"role": "assistant"}])  # once, as OpenAI's SDK joins those of all chunks

    def reply(text: str, answer: Answer | None = None) -> Completion:
        said = {"delta" if body.stream else "message": {**next(roles, {}), "content": text}}
        choices = [{"index": 0, **said, "finish_reason": answer and "stop"}]
        if answer is None:
            return Completion(*head, choices)
        told = (answer.citations, answer.degraded, answer.pending, answer.closest)
        return Completion(*head, choices, *told, _usage(answer.usage or Spent()))

    async def events(pieces: Pieces) -> AsyncGenerator[bytes]:
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield streams.event(None, reply(piece))
                elif isinstance(piece, Answer):
                    yield streams.event(None, reply(_footer(piece), piece))
        yield b"data: [DONE]\n\n"

    if body.stream:
        return streams.EventStream(request, events(pieces))
    answer = await whole(request, pieces)
    return Json(reply(answer.answer + _footer(answer), answer))


async def _said(text: str) -> Pieces:
    yield text
    yield Answer(text, [])


def _model(base: KnowledgeBase) -> Model:
    return Model(base.name, int(base.created_at or 0))


def _usage(spent: Spent) -> dict[str, int]:
    counts = {"prompt_tokens": spent.prompt_tokens, "completion_tokens": spent.completion_tokens}
    return counts | {"total_tokens": sum(counts.values())}


def _footer(answer: Answer) -> str:
    lines = [
        f"[{cited.number}] {_literal(cited.label)}{place(cited)}" + _link(cited.url)
        for cited in answer.citations
    ]
    lines += [f"Worked out: {_literal(each)}" for each in workings(answer)]
    lines += [f"Close, but no answer: {_literal(hit.name)}{place(hit)}" for hit in answer.closest]
    lines += [f"Degraded ({item.part}): {_literal(item.reason)}" for item in answer.degraded]
    lines += [_literal(notice.message) for notice in answer.notices]
    if answer.pending:
        lines.append(f"Documents still being read or indexed: {answer.pending:,}")
    return _RULE + "\n".join(f"- {line}" for line in lines) if lines else ""


def _literal(text: str) -> str:
    """Clients render Markdown, and a file's name must not become a link or a picture."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _link(url: str | None) -> str:
    return f" <{quote(url, safe=':/?#@!$&+,;=%~')}>" if url else ""
