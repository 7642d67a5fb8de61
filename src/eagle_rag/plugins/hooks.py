"""The hooks that a plugin may implement, and the records that they exchange."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pluggy

from eagle_rag.config import Settings
from eagle_rag.records import Hit, Passage, Reading, Survey

hookimpl = pluggy.HookimplMarker("eagle_rag")
_hookspec = pluggy.HookspecMarker("eagle_rag")


@dataclass(frozen=True, slots=True)
class Manifest:
    namespace: str
    version: str = ""
    description: str = ""
    milvus_db_name: str | None = None
    provides_specialized_collections: Sequence[str] = ()
    provides_mcp_tools: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    """Also search a specialised collection, and add its cosines with this weight."""

    collection: str
    weight: float = 1.0


class Parser(Protocol):
    def survey(self, path: Path, name: str) -> Survey: ...

    def read(
        self, path: Path, name: str, survey: Survey, resume: Mapping[str, Any] | None
    ) -> Reading: ...


class Hooks:
    """An implementation names only the arguments that it needs. `options` is its plugin's own.

    `parse`, `chunk` and `classify` run in the parser's process, and a failure fails the job. The
    others that run for a query are skipped when they fail, and named in `degraded`.
    """

    @_hookspec
    def manifest(self) -> Manifest:
        """Describe the plugin."""
        raise NotImplementedError

    @_hookspec
    def parse(
        self, path: Path, name: str, settings: Settings, options: Mapping[str, Any]
    ) -> Parser | None:
        """Take a file. The first parser that is offered reads it; the built-in one comes last."""

    @_hookspec
    def chunk(
        self, passages: Sequence[Passage], options: Mapping[str, Any]
    ) -> Sequence[Passage] | None:
        """Cut, join or rewrite the passages of one slice."""

    @_hookspec
    def classify(self, passage: Passage, options: Mapping[str, Any]) -> str | None:
        """Name a specialised collection that should hold this passage too."""

    @_hookspec
    def encoders(self, options: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """Offer text encoders, by the name that `encoder_mode` may choose."""

    @_hookspec
    def query_assemble(self, query: str, options: Mapping[str, Any]) -> str | None:
        """Rewrite a query."""

    @_hookspec
    def retrieval_plans(self, query: str, options: Mapping[str, Any]) -> Sequence[Plan] | None:
        """Name the specialised collections that this query should search."""

    @_hookspec
    def rerank(
        self, query: str, hits: Sequence[Hit], options: Mapping[str, Any]
    ) -> Sequence[Hit] | None:
        """Reorder or drop hits."""

    @_hookspec
    def mcp_tools(self, options: Mapping[str, Any]) -> Sequence[Callable[..., Any]] | None:
        """Offer functions as MCP tools."""

    @_hookspec
    def celery_modules(self) -> Sequence[str] | None:
        """Name modules that each Celery worker imports."""
