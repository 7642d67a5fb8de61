"""Score passages against a query on this machine, by reading both together."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from eagle_rag.config.models import Rerank
from eagle_rag.models import wording
from eagle_rag.models.files import ModelFiles, read_json, weight_files
from eagle_rag.models.graphs import bert
from eagle_rag.models.lazy import Lazy
from eagle_rag.models.reader import PairModel
from eagle_rag.models.runtimes import Runtimes
from eagle_rag.models.torch_model import TorchModel
from eagle_rag.models.vectors import Floats

_HEADS = [[f"{family}ForSequenceClassification"] for family in ("Bert", "Roberta", "XLMRoberta")]


class CrossEncoder:
    """Its scores are logits: a sigmoid would squeeze together all that are good, and all bad."""

    def __init__(self, settings: Rerank, cores: int) -> None:
        files = weight_files("reranker", settings.model, settings)

        def on_onnx(folder: Path) -> _OnOnnx | None:
            config = read_json(folder / "config.json")
            has_head = config.get("architectures") in _HEADS
            has_one_score = len(config.get("id2label", ())) == 1
            fits = has_head and has_one_score and bert.fits(config)
            return _OnOnnx(files, cores) if fits else None

        on_torch = _OnTorch(files, "CrossEncoder", device=settings.device)
        self._runtimes = Runtimes[_OnOnnx | _OnTorch](files, settings.device, on_onnx, on_torch)

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        # A model that cannot read the query's script has no opinion, rather than a random one.
        if not texts or self._runtimes.chosen().familiarity(query) < 0.5:
            return np.zeros(len(texts), np.float32)
        return np.asarray(self._runtimes.chosen().logits(query, texts), np.float32)

    def probe(self) -> None:
        self._runtimes.probe()


class _OnOnnx:
    def __init__(self, files: ModelFiles, cores: int) -> None:
        self._model = PairModel(files, bert.pair_score, ThreadPoolExecutor(cores, "rerank"))
        self._scripts = Lazy(lambda: wording.known_scripts(self._model.tokenizer))

    def logits(self, query: str, texts: Sequence[str]) -> list[float]:
        return [logit.item() for _, logit in self._model.read(query, texts)]

    def familiarity(self, text: str) -> float:
        return 1.0 if text.isascii() else wording.share_in(self._scripts(), text)

    def probe(self) -> None:
        """It loaded when it was made."""


class _OnTorch(TorchModel):
    def logits(self, query: str, texts: Sequence[str]) -> Any:
        pairs = [(wording.encodable(query), wording.encodable(text)) for text in texts]
        with self.use() as model:
            # A batch is padded to its longest pair, which only a GPU gets for free.
            size = 1 if model.device.type == "cpu" else 32
            return model.predict(
                pairs, batch_size=size, activation_fn=lambda logits: logits, show_progress_bar=False
            )
