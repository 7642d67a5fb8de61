"""The hooks that a plugin may implement, and the records that they exchange."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pluggy

from eagle_rag.config import NAMESPACE, Settings
from eagle_rag.records import Hit, Passage, Reading, Survey

hookimpl = pluggy.HookimplMarker("eagle_rag")
_hookspec = pluggy.HookspecMarker("eagle_rag")

Options = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Manifest:
    namespace: str  # the key of its options
    description: str = ""
    provides_specialized_collections: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.provides_specialized_collections, str):
            raise TypeError("provides_specialized_collections must be a list of names")
        for name in (self.namespace, *self.provides_specialized_collections):
            if not re.fullmatch(NAMESPACE, name):
                raise ValueError(f"{name!r} must be lower-case letters, digits and underscores")


@dataclass(frozen=True, slots=True)
class Plan:
    """Also search a specialised collection, and add its cosines with this weight."""

    collection: str
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.weight < math.inf:
            raise ValueError("a plan's weight must be positive")


class Parser(Protocol):
    def survey(self, path: Path, name: str) -> Survey: ...

    def read(
        self, path: Path, name: str, survey: Survey, resume: Mapping[str, Any] | None
    ) -> Reading: ...


class Encoder(Protocol):
    """It may also have `encode_query(text)`, if queries are encoded in another way."""

    @property
    def identity(self) -> str:
        """Equal for two encoders only if their vectors compare."""

    def encode(self, texts: Sequence[str]) -> Any:
        """One vector for each text, as an array or as lists."""


class Hooks:
    """An implementation names only the arguments that it needs. `options` is its plugin's own.

    `parse`, `chunk` and `classify` run in the parser's process, and a failure fails the job. Those
    that run for a query are skipped when they fail, and named in `degraded`.
    """

    @_hookspec
    def manifest(self) -> Manifest | None:
        """Describe the plugin."""

    @_hookspec
    def check_options(self, options: Options) -> None:
        """Raise if the plugin cannot work with these options. It is then not loaded."""

    @_hookspec
    def parse(self, path: Path, name: str, settings: Settings, options: Options) -> Parser | None:
        """Take a file. The first parser that is offered reads it; the built-in one comes last."""

    @_hookspec
    def chunk(self, passages: Sequence[Passage], options: Options) -> Sequence[Passage] | None:
        """Cut, join or rewrite the passages of one slice."""

    @_hookspec
    def classify(self, passage: Passage, options: Options) -> str | None:
        """Name a specialised collection that should hold this passage too."""

    @_hookspec
    def encoders(self, options: Options) -> Mapping[str, Encoder] | None:
        """Offer text encoders, by the name that `encoder_mode` may choose."""

    @_hookspec
    def query_assemble(self, query: str, options: Options) -> str | None:
        """Rewrite a query."""

    @_hookspec
    def retrieval_plans(self, query: str, options: Options) -> Sequence[Plan] | None:
        """Name the specialised collections that this query should search."""

    @_hookspec
    def rerank(self, query: str, hits: Sequence[Hit], options: Options) -> Sequence[Hit] | None:
        """Reorder or drop hits."""

    @_hookspec
    def mcp_tools(self, options: Options) -> Sequence[Callable[..., Any]] | None:
        """Offer functions as MCP tools. A parameter `rag` gets the caller's EagleRAG."""

    @_hookspec
    def source_kinds(self, options: Options) -> Mapping[str, Any] | None:
        """Offer subclasses of `eagle_rag.sources.kind.Source`, by their addresses' schemes."""

    @_hookspec
    def celery_modules(self) -> Sequence[str] | None:
        """Name modules that each Celery worker imports."""
