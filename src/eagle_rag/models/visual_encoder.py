"""Encode page images, and the words that describe them, into one space."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from eagle_rag.config.models import VisualEmbedding
from eagle_rag.models.pictures import data_url, picture
from eagle_rag.models.protocols import VisualEncoder
from eagle_rag.models.provider import Provider
from eagle_rag.models.remote_encoder import embeddings
from eagle_rag.models.torch_model import TorchModel
from eagle_rag.models.vectors import Floats, identity, in_batches, unit

_ON_GPU = "Qwen/Qwen3-VL-Embedding-2B"
_ON_CPU = "google/siglip-base-patch16-224"
_INSTRUCTION = "Represent the user's input."  # the one that Qwen3-VL-Embedding takes by default


def get_visual_encoder(settings: VisualEmbedding) -> VisualEncoder | None:
    if settings.provider is None:
        return None
    if settings.provider == "pixelrag":
        return _Local(settings)
    return _DashScope(settings) if settings.provider == "dashscope" else _Vllm(settings)


def local_model(settings: VisualEmbedding) -> str:
    return settings.model or (_ON_GPU if _on_gpu(settings.device) else _ON_CPU)


def _on_gpu(device: str | None) -> bool:
    if device:
        return device.startswith("cuda")
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # spares most machines the import
        return False
    return bool(import_module("torch").cuda.is_available())


class _Local:
    def __init__(self, settings: VisualEmbedding) -> None:
        self._settings = settings

    @cached_property
    def identity(self) -> str:
        return identity(self._model.files.model, self._settings, "revision", "dimensions")

    @cached_property
    def _model(self) -> TorchModel:
        return TorchModel(
            "visual_encoder",
            local_model(self._settings),
            self._settings,
            "SentenceTransformer",
            truncate_dim=self._settings.dimensions,
        )

    def encode_images(self, images: Sequence[bytes]) -> Floats:
        return in_batches(self._encode_batch, images, self._settings.batch_size)

    def encode_query(self, text: str) -> Floats:
        with self._model.use() as model:
            # SigLIP reads its last position, so it must be padded as it was in training.
            siglip = model[0].config.model_type.startswith("siglip")
            padded = {"text": {"padding": "max_length", "max_length": 64, "truncation": True}}
            options = {"processing_kwargs": padded} if siglip else {}
            # A bare string that looks like a path or a URL would be opened as an image.
            vectors = model.encode_query([{"text": text}], show_progress_bar=False, **options)
        return unit(vectors[0])

    def probe(self) -> None:
        self._model.probe()

    def _encode_batch(self, images: Sequence[bytes]) -> Floats:
        pictures = [picture(image) for image in images]
        with self._model.use() as model:
            return unit(model.encode_document(pictures, show_progress_bar=False))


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
            ],
            "add_generation_prompt": True,
            "encoding_format": "float",
        }
        if self._settings.dimensions:
            body["dimensions"] = self._settings.dimensions
        return self._provider.call(
            "/embeddings", body, lambda reply: embeddings(reply["data"], 1), urgent=urgent
        )


def sureness(identity: str, cosine: float) -> float:
    """Put a text's cosine to a picture on one scale: 0 for unrelated, 1 for a sure match."""
    # SigLIP's were measured; the others' are the range usual for models trained on cosines.
    unrelated, sure = (0.04, 0.13) if "siglip" in identity.lower() else (0.2, 0.55)
    return (cosine - unrelated) / (sure - unrelated)
