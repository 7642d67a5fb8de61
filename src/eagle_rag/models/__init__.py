"""Encoders, rerankers and language models. Nothing loads or connects until its first use."""

import math
from collections.abc import Iterator
from pathlib import Path

from eagle_rag.config import Settings
from eagle_rag.config.models import Llm, Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.models.protocols import LanguageModel, Reranker, TextEncoder, VisualEncoder
from eagle_rag.models.readers import Readers

__all__ = [
    "LanguageModel",
    "Readers",
    "Reranker",
    "TextEncoder",
    "VisualEncoder",
    "get_visual_encoder",
    "language_model",
    "pull",
    "readers",
    "reranker",
    "text_encoder",
]


def text_encoder(settings: TextEmbedding, cores: int) -> TextEncoder:
    if settings.provider == "onnx":
        from eagle_rag.models.onnx_encoder import OnnxEncoder

        return OnnxEncoder(settings, cores)
    if settings.provider == "sentence-transformers":
        from eagle_rag.models.sentence_encoder import SentenceEncoder

        return SentenceEncoder(settings, cores)
    from eagle_rag.models.remote_encoder import RemoteEncoder

    return RemoteEncoder(settings)


def reranker(settings: Rerank, cores: int = 1) -> Reranker | None:
    if settings.provider is None:
        return None
    if settings.provider in settings.local:
        from eagle_rag.models.cross_encoder import CrossEncoder

        return CrossEncoder(settings, cores)
    from eagle_rag.models.remote_reranker import RemoteReranker

    return RemoteReranker(settings)


def readers(settings: Settings) -> Readers | None:
    """Whoever keeps one model in a folder wants nothing downloaded."""
    users = (settings.reader, settings.embedding.text, settings.embedding.visual, settings.rerank)
    folder = next((each.folder for each in users if each.folder), None)
    own = settings.reader.model_copy(update={"folder": folder})
    return Readers(own, settings.cores) if own.enabled else None


def language_model(settings: Llm) -> LanguageModel | None:
    if settings.provider is None:
        return None
    from eagle_rag.models.chat import ChatModel

    return ChatModel(settings)


def get_visual_encoder(settings: VisualEmbedding, cores: int = 1) -> VisualEncoder | None:
    if settings.provider is None:
        return None
    from eagle_rag.models import visual_encoder

    return visual_encoder.get_visual_encoder(settings, cores)


def pull(
    settings: Settings, to: Path | None, multilingual: bool = False
) -> Iterator[tuple[str, Path]]:
    """Fetch each configured local model into the cache, or into a folder for `folder` to name."""
    from eagle_rag.models.files import weight_files
    from eagle_rag.models.local_visual import local_model
    from eagle_rag.models.onnx_encoder import onnx_files

    text, visual, rerank = settings.embedding.text, settings.embedding.visual, settings.rerank
    wanted = []
    if text.provider == "onnx":
        wanted.append(onnx_files(text))
    elif text.provider in text.local:
        wanted.append(weight_files("encoder", text.model, text))
    if visual.provider in visual.local:
        wanted.append(weight_files("visual_encoder", local_model(visual), visual))
    if rerank.provider in rerank.local:
        wanted.append(weight_files("reranker", rerank.model, rerank))
    if reading := readers(settings):
        wanted += reading.files(is_english=True)
        wanted += reading.files(is_english=False) if multilingual else []
    for files in {(files.model, files.revision): files for files in wanted}.values():
        yield files.model, files.pull(to)
    if reading and not to:  # so that an image with a read-only disk has their graphs
        for is_english in {True, not multilingual}:
            reading.get(is_english, math.inf)
