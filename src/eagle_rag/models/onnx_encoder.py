"""Encode text with an ONNX model, one text on each core."""

import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from eagle_rag.config.models import TextEmbedding
from eagle_rag.models import wording
from eagle_rag.models.files import ModelFiles, read_json
from eagle_rag.models.lazy import Lazy
from eagle_rag.models.onnx_session import Session, open_session, open_tokenizer
from eagle_rag.models.vectors import Floats, text_identity, unit

T = TypeVar("T")
_POOLING = "1_Pooling/config.json"


def onnx_files(settings: TextEmbedding, part: str = "encoder") -> ModelFiles:
    needed, optional = [settings.file, "tokenizer.json"], [_POOLING, f"{settings.file}?data"]
    return ModelFiles(part, settings.model, settings, needed, optional)


class OnnxEncoder:
    def __init__(
        self,
        settings: TextEmbedding,
        cores: int,
        files: ModelFiles | None = None,
        session: Callable[[Path], Session] | None = None,
    ) -> None:
        """A model that comes with no graph brings its `files`, and makes a `session` of them."""
        self._settings, self._cores = settings, cores
        self.identity = text_identity(settings, "revision", "file", "pooling", "window")
        self._files = files or onnx_files(settings)
        self._session = session or self._own_session
        self._model = Lazy(self._load)
        self._scripts = Lazy(lambda: wording.known_scripts(self._model().tokenizer))
        self._pool = Lazy(lambda: ThreadPoolExecutor(cores, "encode", _yield_to_queries))

    def encode(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.empty((0, 0), np.float32)
        model = self._model()
        passages = [wording.as_passage(self._known(text), self._settings) for text in texts]
        return np.stack(self._each(model.embed, passages))

    def encode_query(self, text: str) -> Floats:
        with self._files.running():
            return self._model().embed(wording.as_query(self._known(text), self._settings))

    def familiarity(self, text: str) -> float:
        return 1.0 if text.isascii() else wording.share_in(self._scripts(), text)

    def probe(self) -> None:
        self._model()

    def _each(self, run: Callable[[str], T], texts: Sequence[str]) -> list[T]:
        # A few at a time, so that a small call does not queue behind the whole of a large one.
        room, results = threading.Semaphore(2 * self._cores), {}
        with self._files.running():
            for text in dict.fromkeys(texts):
                room.acquire()
                results[text] = self._pool().submit(run, text)
                results[text].add_done_callback(lambda _: room.release())
            return [results[text].result() for text in texts]

    def _known(self, text: str) -> str:
        whole = not self._settings.lean or self.familiarity(text) == 1
        return text if whole else wording.only_in(self._scripts(), text)

    def _load(self) -> "_Model":
        with self._files.loading() as folder:
            return _Model(folder, self._session(folder), self._settings)

    def _own_session(self, folder: Path) -> Session:
        return open_session(folder / self._settings.file, device=self._settings.device)


class _Model:
    def __init__(self, folder: Path, session: Session, settings: TextEmbedding) -> None:
        self.tokenizer, self._session = open_tokenizer(folder), session
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._pooling = settings.pooling or _own_pooling(folder / _POOLING)
        self._settings = settings

    def embed(self, text: str) -> Floats:
        """Average over windows, so that no text is dropped."""
        first, *rest = (self._pooled(self._run(window)) for window in self._windows(text))
        return unit(np.sum([first, *rest], axis=0)) if rest else first

    def _windows(self, text: str) -> list[list[int]]:
        """Of even length."""
        # Unlike `encode`, this releases the GIL and works out no offsets.
        encoding = self.tokenizer.encode_batch_fast([text])[0]
        ids, added = encoding.ids, encoding.special_tokens_mask
        if len(ids) <= self._settings.window:
            return [ids]
        start, end = added.index(0), len(ids) - added[::-1].index(0)
        room = self._settings.window - start - (len(ids) - end)
        windows = np.array_split(ids[start:end], math.ceil((end - start) / room))
        return [[*ids[:start], *window, *ids[end:]] for window in windows]

    def _run(self, window: list[int]) -> Floats:
        """A row for each token, or just one if the graph pools them itself."""
        # Never batched: an int8 model scales by its whole batch, so neighbours would leak in.
        ids = np.array([window], np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(window), dtype=np.int64)[None],
        }
        output = self._session.run([self._output], {name: feed[name] for name in self._inputs})
        return np.atleast_2d(output[0][0])

    def _pooled(self, rows: Floats) -> Floats:
        position = {"cls": 0, "last": -1}.get(self._pooling)
        vector = rows.mean(axis=0) if position is None else rows[position]
        return unit(vector[: self._settings.dimensions])


def _own_pooling(path: Path) -> str:
    config = read_json(path)
    if config.get("pooling_mode_cls_token") or config.get("pooling_mode") == "cls":
        return "cls"
    if config.get("pooling_mode_lasttoken") or config.get("pooling_mode") == "lasttoken":
        return "last"
    return "mean"


def _yield_to_queries() -> None:
    if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
        with suppress(OSError):
            thread = threading.get_native_id()
            os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + 10)
