"""What all encoders share: unit vectors, and the name that says which of them compare."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eagle_rag.config.models import Served, TextEmbedding

Floats = NDArray[np.float32]
T = TypeVar("T")


def unit(vectors: ArrayLike) -> Floats:
    array = np.asarray(vectors, np.float32)
    length = np.linalg.norm(array, axis=-1, keepdims=True)
    return np.asarray(array / np.maximum(length, 1e-12), np.float32)


def in_batches(encode: Callable[[Sequence[T]], Floats], items: Sequence[T], size: int) -> Floats:
    batches = [encode(items[start : start + size]) for start in range(0, len(items), size)]
    return np.concatenate(batches) if batches else np.empty((0, 0), np.float32)


def identity(model: str, settings: Served, *shaping: str) -> str:
    """Name a vector space by its model, and by a digest of the settings that shape it."""
    choices = {name: value for name in shaping if (value := getattr(settings, name))}
    digest = hashlib.sha256(json.dumps(choices, sort_keys=True).encode()).hexdigest()
    return f"{model}@{digest[:8]}"


def text_identity(settings: TextEmbedding, *shaping: str) -> str:
    common = ("lean", "dimensions", "query_prefix", "passage_prefix")
    return identity(settings.model, settings, *common, *shaping)
