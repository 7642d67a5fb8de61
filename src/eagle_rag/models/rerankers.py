"""Score passages against a query by reading both together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eagle_rag.config.models import Rerank
from eagle_rag.models.provider import Provider, in_order
from eagle_rag.models.torch_model import TorchModel
from eagle_rag.models.vectors import Floats


class CrossEncoder:
    def __init__(self, settings: Rerank) -> None:
        self._model = TorchModel("reranker", settings.model, settings, "CrossEncoder")

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        # A model that cannot read the query's script has no opinion, rather than a random one.
        if not texts or self._model.familiarity(query) < 0.5:
            return np.zeros(len(texts), np.float32)
        with self._model.use() as model:
            # A batch is padded to its longest pair, which only a GPU gets for free.
            size = 1 if model.device.type == "cpu" else 32
            pairs = [(query, text) for text in texts]
            # As logits: a sigmoid would squeeze together all that are good, and all that are bad.
            scores = model.predict(
                pairs, batch_size=size, activation_fn=lambda logits: logits, show_progress_bar=False
            )
        return np.asarray(scores, np.float32)

    def probe(self) -> None:
        self._model.probe()


class RemoteReranker:
    def __init__(self, settings: Rerank) -> None:
        self._settings, self._provider = settings, Provider("reranker", settings)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.empty(0, np.float32)

        def read(reply: Any) -> Floats:
            scores = in_order(reply.get("output", reply)["results"], "relevance_score", len(texts))
            return np.array([float(score) for score in scores], np.float32)

        asked = {"query": query, "documents": [text.strip() or "." for text in texts]}
        path = "/rerank"
        body: dict[str, Any] = {**asked, "top_n": len(texts)}
        if self._settings.provider == "dashscope":
            path = "/services/rerank/text-rerank/text-rerank"
            body = {"input": asked, "parameters": {"top_n": len(texts)}}
        return self._provider.call(path, {"model": self._settings.model, **body}, read)

    def probe(self) -> None:
        self.score("ping", ["ping"])
