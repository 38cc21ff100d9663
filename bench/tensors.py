"""Named arrays, made up and stored as safetensors."""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]

BF16 = np.dtype(ml_dtypes.bfloat16)

rng = np.random.default_rng(0)


def normal(*shape: int, scale: float = 1) -> Array:
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def save(tensors: Tensors, path: Path) -> None:
    dense = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    safetensors.numpy.save_file(dense, path)


def load(path: Path) -> Tensors:
    return safetensors.numpy.load_file(path)
