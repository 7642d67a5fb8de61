"""Find a local model's files: in a folder, in the cache or, the first time, on the hub."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from eagle_rag.config.models import Runnable
from eagle_rag.errors import EagleError, Unavailable

SECTIONS = {
    "encoder": "embedding.text",
    "visual_encoder": "embedding.visual",
    "reranker": "rerank",
    "reader": "reader",
    "llm": "llm",
}
_REACH_SECONDS = 4
_REST_SECONDS = 60  # so that queries on a machine with no network do not each wait for the hub
_BESIDE_WEIGHTS = ("*.json", "*.txt", "*.model", "*.jinja", "*/*.json", "*/*.safetensors")


class ModelFiles:
    """`needed` are the patterns of the files that must be there; `optional` may be absent."""

    def __init__(
        self,
        part: str,
        model: str,
        settings: Runnable,
        needed: Sequence[str],
        optional: Sequence[str] = (),
    ) -> None:
        self.part, self.model, self.revision = part, model, settings.revision
        self._settings, self._section = settings, SECTIONS[part]
        self._needed, self._optional = list(needed), list(optional)
        self._failure, self._rest_until = "", 0.0

    def find(self) -> Path:
        return self.on_disk() or self._download()

    def check(self) -> None:
        """Raise unless the files are here or can be had, and download nothing."""
        if not self.on_disk():
            self._listing()

    def pull(self, to: Path | None) -> Path:
        if Path(self.model).expanduser().is_absolute() or to is None:
            return self.find()
        source, target = self._cached() or self._download(), self._within(to)
        try:
            shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
        except OSError as error:
            raise Unavailable(self.part, f"{target} cannot be written: {error}", True) from error
        return target

    @contextmanager
    def loading(self) -> Iterator[Path]:
        """Give the model's folder, and explain whatever goes wrong in reading it."""
        folder = self.find()
        try:
            yield folder
        except EagleError:
            raise
        except Exception as error:  # the runtimes raise their own kinds, with no common base
            raise Unavailable(
                self.part,
                f"{self.model} cannot be loaded ({_gist(error)}). Check {self._section}.model; "
                f"if its files are damaged, delete {folder} and run `eagle-rag models pull`.",
                certain=True,
            ) from error

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except EagleError:
            raise
        except Exception as error:
            raise Unavailable(self.part, f"{self.model} failed: {_gist(error)}") from error

    def _within(self, folder: Path) -> Path:
        return folder.expanduser() / self.model / self.revision

    def _whole(self, folder: Path) -> bool:
        return all(any(map(Path.is_file, folder.glob(name))) for name in self._needed) and all(
            (folder / shard).is_file() for shard in _shards(folder)
        )

    def on_disk(self) -> Path | None:
        if (folder := Path(self.model).expanduser()).is_absolute():
            advice = f"Check {self._section}.model"
        elif self._settings.folder:
            folder = self._within(self._settings.folder)
            advice = f"Fill {self._section}.folder with `eagle-rag models pull --to`"
        else:
            return self._cached()
        if not self._whole(folder):
            reason = f"{folder} does not hold {' and '.join(self._needed)}. {advice}."
            raise Unavailable(self.part, reason, certain=True)
        return folder

    def _cached(self) -> Path | None:
        # The hub's own look-up imports its HTTP stack, which costs more than loading the model.
        from huggingface_hub import constants

        home = Path(constants.HF_HUB_CACHE, "models--" + self.model.replace("/", "--"))
        ref = home / "refs" / self.revision
        commit = ref.read_text().strip() if ref.is_file() else self.revision
        folder = home / "snapshots" / commit
        return folder if self._whole(folder) else None

    def _download(self) -> Path:
        listed = self._listing()
        with self._asking_the_hub():
            from huggingface_hub import hf_hub_download

            # The needed files come last, so that their presence shows that the download ended.
            for pattern in self._optional + self._needed:
                for name in _matching(listed, pattern):
                    hf_hub_download(self.model, name, revision=self.revision)
            if not (folder := self._cached()):
                raise FileNotFoundError("the cache does not hold what was fetched")
            return folder

    def _listing(self) -> list[str]:
        with self._asking_the_hub():
            from huggingface_hub import constants, get_session, list_repo_files

            # A host program may have imported it before we set the variable of this name.
            constants.HF_HUB_DISABLE_TELEMETRY = True
            # A download retries for minutes; this gives up in seconds when there is no network.
            get_session().head(constants.ENDPOINT, timeout=_REACH_SECONDS, follow_redirects=False)
            listed = list_repo_files(self.model, revision=self.revision)
            for pattern in self._needed:
                if not _matching(listed, pattern):
                    raise FileNotFoundError(f"it has no {pattern}")
            return listed

    @contextmanager
    def _asking_the_hub(self) -> Iterator[None]:
        if time.monotonic() >= self._rest_until:
            try:
                yield
                return
            except Exception as error:
                self._failure, self._rest_until = _gist(error), time.monotonic() + _REST_SECONDS
        its_name = "" if self.part == "reader" else f" and {self._section}.model"
        raise Unavailable(
            self.part,
            f"{self.model} could not be downloaded ({self._failure}). Check the network"
            f"{its_name}, or set {self._section}.folder to a folder made by "
            "`eagle-rag models pull --to`.",
            certain=True,
        )


def weight_files(part: str, model: str, settings: Runnable) -> ModelFiles:
    """Only safetensors: the older weights are pickles, which can run code."""
    return ModelFiles(part, model, settings, ["*.safetensors"], _BESIDE_WEIGHTS)


def read_json(path: Path) -> Any:
    """A model's file of settings. Many models leave some of them out."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _matching(names: list[str], pattern: str) -> list[str]:
    return [n for n in names if fnmatch(n, pattern) and n.count("/") == pattern.count("/")]


def _shards(folder: Path) -> set[str]:
    return set(read_json(folder / "model.safetensors.index.json").get("weight_map", {}).values())


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
