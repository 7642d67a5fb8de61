"""Turn a question into an answer with citations, or into none."""

from eagle_rag.answer.responding import Responder

__all__ = ["Responder"]
