"""What the rest of the program asks of a model. Every method may raise `Unavailable`."""

from __future__ import annotations

import threading
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from eagle_rag.config.models import Llm
from eagle_rag.errors import Unavailable

if TYPE_CHECKING:
    from eagle_rag.models.vectors import Floats

Message = Mapping[str, Any]
"""One message of a chat, in the OpenAI protocol's form."""


class TooLong(Unavailable):
    """A reply reached `llm.max_tokens`. What came before is sound."""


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


@runtime_checkable
class CloseReader(Protocol):
    """A text encoder that can compare a few texts with a query better than their vectors do."""

    def likeness(self, query: str, texts: Sequence[str]) -> Floats:
        """One score for each text, on the scale of a cosine."""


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

    def stream(
        self, messages: Sequence[Message], deadline: float, cancel: threading.Event | None = None
    ) -> Generator[str]:
        """Yield a reply's pieces, until `deadline` on the monotonic clock.

        Closing the generator, or setting `cancel`, ends the request at once.
        """

    def probe(self) -> None: ...
