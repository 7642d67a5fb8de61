"""The bodies of searches and questions."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, Field

from eagle_rag.records import Mode, Order, Scope
from eagle_rag.remote_calls import Body
from eagle_rag.retrieval.search import LONGEST_QUERY, MOST_HITS

Readers = Annotated[
    list[str] | None,
    Field(description='Such as `["group:hr", "user:ID"]`. `["everyone"]` takes readers away.'),
]


class ScopeFilter(Body):
    """Fields combine by AND, and the values of one by OR. An empty list matches nothing."""

    kb_names: Annotated[list[str], Field(max_length=1000)] | None = None
    document_ids: Annotated[list[str], Field(max_length=100_000)] | None = None
    tags: Annotated[list[str], Field(max_length=1000)] | None = None
    sources: Annotated[list[str], Field(max_length=100_000)] | None = None
    formats: Annotated[list[str], Field(max_length=50)] | None = Field(
        None, description="Such as `pdf`: a document's format, or the ending of its name."
    )
    source_prefix: Annotated[str, Field(max_length=2000)] | None = None
    where: dict[str, Any] | None = Field(
        None, description='By metadata key or `date`: a value, a list, or as `{"gte": 2020}`.'
    )

    def scope(self, kb_name: str | None = None) -> Scope:
        names = self.kb_names
        if kb_name is not None:
            names = [kb_name] if names is None or kb_name in names else []
        return replace(Scope(**dict(self)), kb_names=names)


class _Asking(Body):
    top_k: int = Field(10, ge=1, le=MOST_HITS)
    mode: Mode = "auto"
    kb_name: str | None = None
    scope_filter: ScopeFilter | None = None
    plugin_namespace: str | None = None

    def options(self) -> dict[str, Any]:
        scope = (self.scope_filter or ScopeFilter()).scope(self.kb_name)
        return {"top_k": self.top_k, "mode": self.mode, "scope": scope}


class Search(_Asking):
    query: str = Field("", max_length=LONGEST_QUERY, examples=["notice period"])
    image: Base64Bytes | None = Field(None, description="A picture to search by, in base64.")
    order: Order = "relevance"


class Message(Body):
    role: Literal["user", "assistant"]
    content: str = Field(max_length=100_000)


class Question(_Asking):
    query: str = Field(max_length=LONGEST_QUERY, examples=["How long is the notice period?"])
    history: list[Message] = Field([], max_length=200)
    instructions: str = Field(
        "", max_length=20_000, description="For the language model, if there is one."
    )
    conversation_id: str | None = Field(
        None,
        description="Save the turn there. It gives the history and, if you give none, the scope.",
    )

    def options(self) -> dict[str, Any]:
        history = [turn.model_dump() for turn in self.history]
        said = {"instructions": self.instructions, "conversation_id": self.conversation_id}
        unscoped = {"scope": None} if self.kb_name is None and self.scope_filter is None else {}
        return super().options() | {"history": history, **said, **unscoped}
