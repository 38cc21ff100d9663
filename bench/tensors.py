"""Named arrays, made up and stored as safetensors."""

import functools
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]

BF16 = np.dtype(ml_dtypes.bfloat16)
# By the names that attn gives them.
FLOATS = {"f32": np.dtype(np.float32), "bf16": BF16, "f16": np.dtype(np.float16)}
TYPES = FLOATS | {"bool": np.dtype(bool), "i32": np.dtype(np.int32), "i64": np.dtype(np.int64)}

rng = np.random.default_rng(0)


@functools.cache
def draw_normals(dtype: np.dtype[Any]) -> Array:
    """A prime number of them, so that rows cut from their repetition differ."""
    return np.random.default_rng(1).standard_normal(1_000_003, np.float32).astype(dtype)


def normal(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """Drawing each element afresh would take longer than most timings."""
    normals = draw_normals(np.dtype(dtype))
    return np.resize(np.roll(normals, rng.integers(normals.size))[: math.prod(shape)], shape)


def save(tensors: Tensors, path: Path) -> None:
    dense = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    safetensors.numpy.save_file(dense, path)


class Entry(NamedTuple):
    """Where a tensor lies in its file."""

    type: str
    shape: tuple[int, ...]
    offset: int


def locate(path: Path) -> dict[str, Entry]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        return {
            name: Entry(x["dtype"].lower(), tuple(x["shape"]), file.tell() + x["data_offsets"][0])
            for name, x in header.items()
        }


def load(path: Path) -> Tensors:
    """Like attn's own tensors, these start on a cache line, and the large ones have huge pages."""
    tensors = {}
    with path.open("rb") as file:
        for name, entry in locate(path).items():
            size = math.prod(entry.shape) * TYPES[entry.type].itemsize
            memory = np.empty(size + 64, np.uint8)
            memory = memory[-memory.ctypes.data % 64 :][:size]
            file.seek(entry.offset)
            file.readinto(memory.data)
            tensors[name] = memory.view(TYPES[entry.type]).reshape(entry.shape)
    return tensors


def swap_heads(tensors: Tensors) -> Tensors:
    """Views [B,H,T,D] as [B,T,H,D], or the reverse."""
    return tensors | {name: tensors[name].swapaxes(1, 2) for name in "qkv"}


def find_error(got: Array, expected: Array) -> float:
    """The largest difference over the largest value, or over 1. A fill is its own measure."""
    got, expected = got.astype(np.float32, copy=False), expected.astype(np.float32, copy=False)
    size = np.abs(expected)
    is_fill = size > 1e29
    scale = np.where(is_fill, size, size.max(initial=1, where=~is_fill))
    return float((np.abs(got - expected) / scale).max())
