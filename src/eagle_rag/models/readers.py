"""Fetch and load the readers in the background, so that a download holds up no answer for long."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from eagle_rag.config.models import Reading, Runnable, TextEmbedding
from eagle_rag.errors import Unavailable
from eagle_rag.models.files import ModelFiles, weight_files
from eagle_rag.models.lazy import Lazy

if TYPE_CHECKING:
    from eagle_rag.models.reader import Reader

# The weights in `answer` were fitted to these revisions.
_JUDGE = ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a")
_FINDER = ("deepset/tinyroberta-squad2", "12b287c9df677e28b07f0a023850dba68c997dbf")
_MULTILINGUAL_JUDGE = (
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    "1427fd652930e4ba29e8149678df786c240d8825",
)
_LOADING = 120  # seconds, for files that are on disk


class Readers:
    def __init__(self, settings: Reading, cores: int) -> None:
        self._settings, self._cores = settings, cores
        self._encoding = TextEmbedding(lean=False, folder=settings.folder)
        self._loads = Lazy[dict[bool, tuple[Future["Reader"], float]]](dict)
        self._lock = threading.Lock()
        self._weights = {
            is_english: [self._files(*model) for model in models]
            for is_english, models in ((True, (_JUDGE, _FINDER)), (False, (_MULTILINGUAL_JUDGE,)))
        }

    def files(self, is_english: bool) -> list[ModelFiles]:
        from eagle_rag.models.onnx_encoder import onnx_files

        encoder = [onnx_files(self._encoding, "reader")] if is_english else []
        return self._weights[is_english] + encoder

    def is_on_disk(self, is_english: bool) -> bool:
        return all(files.on_disk() for files in self.files(is_english))

    def get(self, is_english: bool, patience: float) -> "Reader":
        with self._lock:
            load, until = self._loads().get(is_english, (None, 0))
            if load is None or (load.done() and load.exception()):
                is_here = self.is_on_disk(is_english)
                until = time.monotonic() + (_LOADING if is_here else self._settings.wait)
                load = _in_background(partial(self._load, is_english))
                self._loads()[is_english] = load, until
        try:
            return load.result(max(0, min(until - time.monotonic(), patience)))
        except TimeoutError:
            raise Unavailable("reader", "It is still being downloaded or loaded.") from None
        except Unavailable as error:
            hint = "" if is_english else " Other languages need `models pull --multilingual`."
            raise Unavailable("reader", error.reason + hint) from error

    def fetch_early(self) -> None:
        """A server should not leave the download to its first question."""
        with suppress(Unavailable):
            if not self.is_on_disk(is_english=True):
                self.get(is_english=True, patience=0)

    def probe(self) -> None:
        load, _ = self._loads().get(True, (None, 0))
        if load and load.done() and load.exception():
            self.get(is_english=True, patience=1)
        for files in self.files(is_english=True):
            files.check()

    def _files(self, model: str, revision: str) -> ModelFiles:
        place = Runnable(revision=revision, folder=self._settings.folder)
        return weight_files("reader", model, place)

    def _load(self, is_english: bool) -> "Reader":
        from eagle_rag.models.graphs import bert
        from eagle_rag.models.onnx_encoder import OnnxEncoder
        from eagle_rag.models.reader import PairModel, Reader

        pool, files = ThreadPoolExecutor(self._cores, "read"), self.files(is_english)
        judge = PairModel(files[0], bert.pair_score, pool)
        if not is_english:
            return Reader(judge)
        encoder = OnnxEncoder(self._encoding, self._cores, files[2])
        encoder.probe()
        return Reader(judge, PairModel(files[1], bert.span_scores, pool), encoder)


def _in_background(load: Callable[[], "Reader"]) -> Future["Reader"]:
    """On a daemon: an executor's thread would keep the process alive until a download ends."""
    future = Future["Reader"]()

    def run() -> None:
        try:
            future.set_result(load())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="load reader", daemon=True).start()
    return future
