"""Encode page images, and the words that describe them, into one space."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from eagle_rag.config.models import VisualEmbedding
from eagle_rag.models.pictures import data_url
from eagle_rag.models.protocols import VisualEncoder
from eagle_rag.models.provider import Provider
from eagle_rag.models.remote_encoder import embeddings
from eagle_rag.models.vectors import Floats, identity, in_batches

_INSTRUCTION = "Represent the user's input."  # the one that Qwen3-VL-Embedding takes by default


def get_visual_encoder(settings: VisualEmbedding, cores: int = 1) -> VisualEncoder | None:
    if settings.provider is None:
        return None
    if settings.provider == "pixelrag":
        from eagle_rag.models.local_visual import LocalVisual

        return LocalVisual(settings, cores)
    return _DashScope(settings) if settings.provider == "dashscope" else _Vllm(settings)


class _Remote(ABC):
    def __init__(self, settings: VisualEmbedding) -> None:
        self._settings, self._provider = settings, Provider("visual_encoder", settings)
        self._batch_size = settings.batch_size if settings.provider == "dashscope" else 1
        self.identity = identity(settings.model, settings, "dimensions")

    def encode_images(self, images: Sequence[bytes]) -> Floats:
        return in_batches(self._encode_batch, images, self._batch_size)

    def encode_query(self, text: str) -> Floats:
        return self._embed([{"text": text}], urgent=True).ravel()

    def probe(self) -> None:
        self.encode_query("ping")

    def _encode_batch(self, images: Sequence[bytes]) -> Floats:
        return self._embed([{"image": data_url(image)} for image in images], urgent=False)

    @abstractmethod
    def _embed(self, items: list[dict[str, str]], urgent: bool) -> Floats: ...


class _DashScope(_Remote):
    def _embed(self, items: list[dict[str, str]], urgent: bool) -> Floats:
        size = self._settings.dimensions
        return self._provider.call(
            "/services/embeddings/multimodal-embedding/multimodal-embedding",
            {
                "model": self._settings.model,
                "input": {"contents": items},
                "parameters": {"dimension": size} if size else {},
            },
            lambda reply: embeddings(reply["output"]["embeddings"], len(items)),
            urgent=urgent,
        )


class _Vllm(_Remote):
    def __init__(self, settings: VisualEmbedding) -> None:
        super().__init__(settings)
        # Stored vectors that were read at another token must not pass for these.
        self.identity = identity(settings.model, settings, "dimensions", "provider")

    def _embed(self, items: list[dict[str, str]], urgent: bool) -> Floats:
        (item,) = items
        part: dict[str, Any] = {"type": "text", **item}
        if "image" in item:
            part = {"type": "image_url", "image_url": {"url": item["image"]}}
        body: dict[str, Any] = {
            "model": self._settings.model,
            # A plain `input` would skip the chat template, which the model was trained with.
            "messages": [
                {"role": "system", "content": _INSTRUCTION},
                {"role": "user", "content": [part]},
                {"role": "assistant", "content": [{"type": "text", "text": ""}]},
            ],
            # The vector is read at the end token, which the tokenizer adds to that open turn.
            "continue_final_message": True,
            "add_special_tokens": True,
            "encoding_format": "float",
        }
        if self._settings.dimensions:
            body["dimensions"] = self._settings.dimensions
        return self._provider.call(
            "/embeddings", body, lambda reply: embeddings(reply["data"], 1), urgent=urgent
        )


def sureness(identity: str, query: str | bytes, cosine: float) -> float:
    """Put a query's cosine to a picture on one scale: 0 for unrelated, 1 for a sure match."""
    # SigLIP's were measured; the others' are the range usual for models trained on cosines.
    of_words = (0.04, 0.13) if "siglip" in identity.lower() else (0.2, 0.55)
    unrelated, sure = of_words if isinstance(query, str) else (0.5, 1)
    return (cosine - unrelated) / (sure - unrelated)
