"""Turn a question and its hits into an answer with citations."""

from eagle_rag.answer.library import Library
from eagle_rag.answer.responding import respond

__all__ = ["Library", "respond"]
