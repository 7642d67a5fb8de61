"""What the rest of the program asks of a model. Every method may raise `Unavailable`."""

from __future__ import annotations

import threading
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from eagle_rag.config.models import Llm
from eagle_rag.errors import Unavailable

if TYPE_CHECKING:
    from eagle_rag.models.vectors import Floats

Message = Mapping[str, Any]
"""One message of a chat, in the OpenAI protocol's form."""

Tool = Mapping[str, Any]
"""A function that a model may call, in the OpenAI protocol's form."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Send `id` back as it is. `arguments` is JSON as the model wrote it, so perhaps malformed."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int


class TooLong(Unavailable):
    """A reply reached `llm.max_tokens`. What came before is sound."""


class TooMuch(Unavailable):
    """What was sent does not fit the model's context. Less would."""


class NoTools(Unavailable):
    """The server takes no tools for this model. The same call would work without them."""


class Refused(Unavailable):
    """The model declined, or its provider's content filter stopped the call."""


class TextEncoder(Protocol):
    @property
    def identity(self) -> str:
        """Equal for two encoders only if their vectors compare. Known without loading."""

    def encode(self, texts: Sequence[str]) -> Floats:
        """One row of unit length for each passage."""

    def encode_query(self, text: str) -> Floats: ...

    def familiarity(self, text: str) -> float:
        """The share of the text, from 0 to 1, that is in scripts which the model knows."""

    def probe(self) -> None: ...


class VisualEncoder(Protocol):
    @property
    def identity(self) -> str:
        """Equal for two encoders only if their vectors compare."""

    def encode_images(self, images: Sequence[bytes]) -> Floats:
        """One row of unit length for each image file."""

    def encode_query(self, text: str) -> Floats: ...

    def probe(self) -> None: ...


class Reranker(Protocol):
    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """One score for each text; higher is better."""

    def probe(self) -> None: ...


class LanguageModel(Protocol):
    @property
    def settings(self) -> Llm: ...

    @property
    def has_tools(self) -> bool:
        """True until the server has refused tools."""

    def stream(
        self,
        messages: Sequence[Message],
        deadline: float,
        cancel: threading.Event | None = None,
        tools: Sequence[Tool] = (),
    ) -> Generator[str | ToolCall | Usage]:
        """Yield a reply's text in pieces, then its calls, then its usage if the server tells it.

        `deadline` is on the monotonic clock. Closing the generator, or setting `cancel`, ends the
        request at once. `NoTools` and `TooMuch` come before anything is yielded. A reply that is
        cut or refused yields no calls, and raises after its usage.
        """

    def context_size(self) -> int | None:
        """Ask the server how many tokens a prompt and its reply may have. Many do not say."""

    def probe(self) -> None: ...
