"""Small trained models that judge whether a text answers a question, and find where."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eagle_rag.models import wording
from eagle_rag.models.files import ModelFiles
from eagle_rag.models.graphs import bert, cache
from eagle_rag.models.onnx_session import open_tokenizer
from eagle_rag.models.protocols import TextEncoder
from eagle_rag.models.vectors import Floats

SURELY_NOT = -12  # margins below this all mean the same
_LONGEST_ANSWER = 40  # tokens


class Span(NamedTuple):
    start: int
    end: int
    margin: float  # by how much its logit beats that of "no answer"


class Spans:
    """How likely each stretch of a text is to be the answer."""

    def __init__(self, encoding: Any, logits: Floats) -> None:
        is_text = np.array([side == 1 for side in encoding.sequence_ids])
        self._offsets, self._logits = np.array(encoding.offsets)[is_text], logits[is_text]
        self._none = float(logits[0].sum())

    def best(self, start: int, end: int) -> Span:
        """The likeliest between these characters."""
        within = (self._offsets[:, 1] > start) & (self._offsets[:, 0] < end)
        if not within.any():
            return Span(start, start, -math.inf)
        offsets, (starts, ends) = self._offsets[within], self._logits[within].T
        lengths = np.arange(len(starts)) - np.arange(len(starts))[:, None]
        sums = np.where((lengths >= 0) & (lengths < _LONGEST_ANSWER), starts[:, None] + ends, -99)
        first, last = np.unravel_index(sums.argmax(), sums.shape)
        return Span(int(offsets[first, 0]), int(offsets[last, 1]), float(sums.max() - self._none))


class PairModel:
    """Reads a question and a text together."""

    def __init__(self, files: ModelFiles, recipe: cache.Recipe, pool: ThreadPoolExecutor) -> None:
        self._files, self._pool = files, pool
        with files.loading() as folder:
            self.tokenizer = open_tokenizer(folder)
            self.tokenizer.enable_truncation(bert.most_tokens(folder))
            self._session = cache.session(recipe, folder)

    def read(self, question: str, texts: Sequence[str]) -> list[tuple[Any, Floats]]:
        """The tokens of each pair, and their logits."""
        pairs = [(wording.encodable(question), wording.encodable(text)) for text in texts]
        with self._files.running():
            encodings = self.tokenizer.encode_batch(pairs)
            return list(zip(encodings, self._pool.map(self._logits, encodings), strict=True))

    def _logits(self, encoding: Any) -> Floats:
        rows = {
            "input_ids": encoding.ids,
            "token_type_ids": encoding.type_ids,
            "position_ids": range(len(encoding)),
        }
        feed = {name: np.array([row], np.int64) for name, row in rows.items()}
        return np.asarray(self._session.run(None, feed)[0][0])


@dataclass(frozen=True, slots=True)
class Reader:
    """The one for languages other than English has only a judge."""

    judge: PairModel
    finder: PairModel | None = None
    encoder: TextEncoder | None = None

    def relevance(self, question: str, texts: Sequence[str]) -> list[float]:
        return [logit.item() for _, logit in self.judge.read(question, texts)]

    def spans(self, question: str, texts: Sequence[str]) -> list[Spans]:
        assert self.finder
        return [Spans(*read) for read in self.finder.read(question, texts)]

    def is_common(self, word: str) -> bool:
        """The vocabulary has a token for each everyday word, but for no name in lower case."""
        return not self.finder or self.finder.tokenizer.token_to_id(f"Ġ{word}") is not None

    def likeness(self, text: str, others: Sequence[str]) -> list[float]:
        assert self.encoder
        vectors = self.encoder.encode([text, *others])
        return list(map(float, vectors[1:] @ vectors[0]))
