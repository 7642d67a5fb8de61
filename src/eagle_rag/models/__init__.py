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
    if settings.provider == "onnx":
        from eagle_rag.models.onnx_encoder import OnnxEncoder

        return OnnxEncoder(settings, cores)
    if settings.provider == "sentence-transformers":
        from eagle_rag.models.torch_encoder import TorchEncoder

        return TorchEncoder(settings)
    from eagle_rag.models.remote_encoder import RemoteEncoder

    return RemoteEncoder(settings)


def reranker(settings: Rerank) -> Reranker | None:
    if settings.provider is None:
        return None
    from eagle_rag.models.rerankers import CrossEncoder, RemoteReranker

    return CrossEncoder(settings) if settings.provider in Rerank.local else RemoteReranker(settings)


def language_model(settings: Llm) -> LanguageModel | None:
    if settings.provider is None:
        return None
    from eagle_rag.models.chat import ChatModel

    return ChatModel(settings)


def get_visual_encoder(settings: VisualEmbedding) -> VisualEncoder | None:
    if settings.provider is None:
        return None
    from eagle_rag.models import visual_encoder

    return visual_encoder.get_visual_encoder(settings)


def pull(settings: Settings, to: Path | None) -> Iterator[tuple[str, Path]]:
    """Fetch each configured local model into the cache, or into a folder for `folder` to name."""
    from eagle_rag.models.onnx_encoder import onnx_files
    from eagle_rag.models.torch_model import torch_files
    from eagle_rag.models.visual_encoder import local_model

    text, visual, rerank = settings.embedding.text, settings.embedding.visual, settings.rerank
    wanted = []
    if text.provider == "onnx":
        wanted.append(onnx_files(text))
    elif text.provider in text.local:
        wanted.append(torch_files("encoder", text.model, text))
    if visual.provider in visual.local:
        wanted.append(torch_files("visual_encoder", local_model(visual), visual))
    if rerank.provider in rerank.local:
        wanted.append(torch_files("reranker", rerank.model, rerank))
    for files in wanted:
        yield files.model, files.pull(to)
