"""What all encoders share: unit vectors, and the name that says which of them compare."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]


def unit(vectors: ArrayLike) -> Floats:
    array = np.asarray(vectors, np.float32)
    length = np.linalg.norm(array, axis=-1, keepdims=True)
    return np.asarray(array / np.maximum(length, 1e-12), np.float32)


def identity(model: str, **choices: Any) -> str:
    """Name a vector space by its model, and by a digest of the choices that shape it."""
    made = json.dumps({key: value for key, value in choices.items() if value}, sort_keys=True)
    return f"{model}@{hashlib.sha256(made.encode()).hexdigest()[:8]}"
