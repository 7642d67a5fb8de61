"""Encode text on a server that speaks the OpenAI protocol, as DashScope also does."""

from collections.abc import Sequence
from typing import Any

from eagle_rag.config.models import TextEmbedding
from eagle_rag.models import wording
from eagle_rag.models.provider import Provider, in_order
from eagle_rag.models.vectors import Floats, in_batches, text_identity, unit


class RemoteEncoder:
    def __init__(self, settings: TextEmbedding) -> None:
        self._settings, self._provider = settings, Provider("encoder", settings)
        self.identity = text_identity(settings)

    def encode(self, texts: Sequence[str]) -> Floats:
        passages = [wording.as_passage(text, self._settings) for text in texts]
        return in_batches(self._embed, passages, self._settings.batch_size)

    def encode_query(self, text: str) -> Floats:
        return self._embed([wording.as_query(text, self._settings)], urgent=True).ravel()

    def familiarity(self, text: str) -> float:
        return 1.0

    def probe(self) -> None:
        self.encode_query("ping")  # only a real call shows that the quota is not spent

    def _embed(self, texts: Sequence[str], urgent: bool = False) -> Floats:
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


def embeddings(items: list[Any], count: int) -> Floats:
    vectors = unit(in_order(items, "embedding", count))
    if vectors.ndim != 2 or not (abs(vectors).sum(axis=1) > 0).all():  # NaN fails this too
        raise ValueError("not vectors")
    return vectors
