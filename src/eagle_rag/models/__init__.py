"""Encoders, rerankers and language models. Nothing loads or connects until its first use."""

from collections.abc import Iterator
from pathlib import Path

from eagle_rag.config import Settings
from eagle_rag.config.models import Llm, Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.models.protocols import LanguageModel, Reranker, TextEncoder, VisualEncoder

__all__ = [
    "LanguageModel",
    "Reranker",
    "TextEncoder",
    "VisualEncoder",
    "get_visual_encoder",
    "language_model",
    "pull",
    "reranker",
    "text_encoder",
]


def text_encoder(settings: TextEmbedding, cores: int) -> TextEncoder:
    from eagle_rag.models.onnx_encoder import OnnxEncoder

    return OnnxEncoder(settings, cores)


def reranker(settings: Rerank) -> Reranker | None:
    return None


def language_model(settings: Llm) -> LanguageModel | None:
    return None


def get_visual_encoder(settings: VisualEmbedding) -> VisualEncoder | None:
    return None


def pull(settings: Settings, to: Path | None) -> Iterator[tuple[str, Path]]:
    """Fetch each configured local model into the cache, or into a folder for `folder` to name."""
    from eagle_rag.models.onnx_encoder import OnnxEncoder

    files = OnnxEncoder(settings.embedding.text, 1).files
    yield files.model, files.pull(to)
