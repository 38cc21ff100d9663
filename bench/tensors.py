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

CACHE_LINE = 64

rng = np.random.default_rng(0)


@functools.cache
def draw_normals(dtype: np.dtype[Any]) -> Array:
    """A prime number of them, so that rows cut from their repetition differ."""
    return np.random.default_rng(1).standard_normal(1_000_003, np.float32).astype(dtype)


def normal(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """Drawing each element afresh would take longer than most timings."""
    normals = draw_normals(np.dtype(dtype))
    return np.resize(np.roll(normals, rng.integers(normals.size))[: math.prod(shape)], shape)


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Like attn's own tensors, it starts on a cache line, and a large one has huge pages."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def aligned(array: Array) -> Array:
    """The array, or a copy of it, that lies as `allocate` would lay it."""
    flags = array.flags
    if flags.c_contiguous and flags.writeable and array.ctypes.data % CACHE_LINE == 0:
        return array
    copy = allocate(array.shape, array.dtype)
    copy[...] = array
    return copy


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
    tensors = {}
    with path.open("rb") as file:
        for name, entry in locate(path).items():
            tensors[name] = allocate(entry.shape, TYPES[entry.type])
            file.seek(entry.offset)
            file.readinto(tensors[name].reshape(-1).view(np.uint8).data)
    return tensors


def swap_heads(tensors: Tensors) -> Tensors:
    """Views [B,H,T,D] as [B,T,H,D], or the reverse."""
    return tensors | {name: tensors[name].swapaxes(1, 2) for name in "qkv"}
