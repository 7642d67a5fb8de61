"""Settings for encoders, rerankers and language models."""

from eagle_rag.config.section import Section


class TextEmbedding(Section):
    provider: str = "onnx"
    model: str = "Xenova/all-MiniLM-L6-v2"


class VisualEmbedding(Section):
    provider: str | None = None


class Embedding(Section):
    text: TextEmbedding = TextEmbedding()
    visual: VisualEmbedding = VisualEmbedding()


class Rerank(Section):
    provider: str | None = None


class Llm(Section):
    provider: str | None = None
