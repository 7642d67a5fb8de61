"""Encode text on a server that speaks the OpenAI protocol, as DashScope also does."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from eagle_rag.config.models import TextEmbedding
from eagle_rag.models import wording
from eagle_rag.models.protocols import TooMuch
from eagle_rag.models.provider import Provider, in_order
from eagle_rag.models.vectors import Floats, in_batches, text_identity, unit

_FITS_ANY_MODEL = 32  # characters; if so few are too many, their length is not the cause


class RemoteEncoder:
    def __init__(self, settings: TextEmbedding) -> None:
        self._settings, self._provider = settings, Provider("encoder", settings)
        self.identity = text_identity(settings)

    def encode(self, texts: Sequence[str]) -> Floats:
        bodies = [wording.body(text, self._settings) for text in texts]
        embed = partial(self._fitted, prefix=self._settings.passage_prefix, urgent=False)
        return in_batches(embed, bodies, self._settings.batch_size)

    def encode_query(self, text: str) -> Floats:
        body = wording.body(text, self._settings)
        return self._fitted([body], self._settings.query_prefix, urgent=True).ravel()

    def familiarity(self, text: str) -> float:
        return 1.0

    def probe(self) -> None:
        self.encode_query("ping")  # only a real call shows that the quota is not spent

    def _fitted(self, texts: Sequence[str], prefix: str, urgent: bool) -> Floats:
        """Halve what the server finds too long: first the batch, as it names no text, then that."""
        try:
            return self._embed([prefix + text for text in texts], urgent)
        except TooMuch:
            if len(texts) == 1 and len(texts[0]) <= _FITS_ANY_MODEL:
                raise
        if middle := len(texts) // 2:
            batches = texts[:middle], texts[middle:]
            return np.concatenate([self._fitted(batch, prefix, urgent) for batch in batches])
        halves = _halves(texts[0])
        weights = np.array([[len(half) for half in halves]])
        return unit(weights @ self._fitted(halves, prefix, urgent))

    def _embed(self, texts: Sequence[str], urgent: bool) -> Floats:
        body: dict[str, Any] = {
            "model": self._settings.model,
            "input": texts,
            "encoding_format": "float",
        }
        if self._settings.dimensions:
            body["dimensions"] = self._settings.dimensions
        return self._provider.call(
            "/embeddings", body, lambda reply: embeddings(reply["data"], len(texts)), urgent=urgent
        )


def _halves(text: str) -> list[str]:
    """Cut near the middle: between lines if that can be, or else between words."""
    third = len(text) // 3
    cuts = (text.rfind(gap, third, len(text) // 2 + 1) for gap in "\n ")
    cut = next((cut for cut in cuts if cut > 0), len(text) // 2)
    return [text[:cut].strip() or ".", text[cut:].strip() or "."]


def embeddings(items: list[Any], count: int) -> Floats:
    vectors = unit(in_order(items, "embedding", count))
    if vectors.ndim != 2 or not (abs(vectors).sum(axis=1) > 0).all():  # NaN fails this too
        raise ValueError("not vectors")
    return vectors
