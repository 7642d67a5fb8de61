"""Have a server score passages against a query."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from eagle_rag.config.models import Rerank
from eagle_rag.models.provider import Provider, in_order
from eagle_rag.models.refusals import Rejected
from eagle_rag.models.vectors import Floats, in_batches

_TEI_BATCH = 32  # the most that it takes by default


class RemoteReranker:
    def __init__(self, settings: Rerank) -> None:
        root, self._path, self._nested, self._tei = settings.base_url, "/rerank", False, False
        # DashScope has an address and a body for this model, and others for all the rest.
        if settings.provider == "dashscope" and settings.model.startswith("qwen3-rerank"):
            root, self._path = root.replace("/api/v1", "/compatible-api/v1"), "/reranks"
        elif settings.provider == "dashscope":
            self._path, self._nested = "/services/rerank/text-rerank/text-rerank", True
        self._model, self._provider = settings.model, Provider("reranker", settings, root)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.empty(0, np.float32)
        texts = [text.strip() or "." for text in texts]
        if not self._tei:
            try:
                return self._ask(query, texts)
            except Rejected as error:
                if error.wanted != "texts":
                    raise
                self._tei = True
        return in_batches(partial(self._ask_tei, query), texts, _TEI_BATCH)

    def probe(self) -> None:
        self.score("ping", ["ping"])

    def _ask(self, query: str, texts: Sequence[str]) -> Floats:
        def read(reply: Any) -> Floats:
            return _scores(reply.get("output", reply)["results"], "relevance_score", len(texts))

        asked, top = {"query": query, "documents": texts}, {"top_n": len(texts)}
        body = {"input": asked, "parameters": top} if self._nested else {**asked, **top}
        return self._provider.call(self._path, {"model": self._model, **body}, read)

    def _ask_tei(self, query: str, texts: Sequence[str]) -> Floats:
        body = {"query": query, "texts": texts, "truncate": True}
        return self._provider.call(
            self._path, body, lambda reply: _scores(reply, "score", len(texts))
        )


def _scores(items: list[Any], field: str, count: int) -> Floats:
    return np.array([float(score) for score in in_order(items, field, count)], np.float32)
