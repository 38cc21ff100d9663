"""attn's C API, on PyTorch's tensors."""

import ctypes
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from clock import DEVICE

# In the order of attn/c.h.
TYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float64, torch.bool]
TYPES += [torch.int8, torch.uint8, torch.int32, torch.int64]
ON_HOST, ON_GPU = 0, 1
TARGET = 2 if DEVICE == "cuda" else 3
MAX_RANK = 12


class View(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("device", c_int32),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("target", c_int32),
        ("threads", c_int32),
        ("cpu", c_char_p),
        ("gpu", c_char_p),
        ("reserved", c_int64 * 4),
    )


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(os.environ.get("ATTN_LIBRARY", "libattn.so"))
    loaded.attn_compile_file.restype = c_void_p
    for function in (loaded.attn_last_error, loaded.attn_input_name, loaded.attn_result_name):
        function.restype = c_char_p
    return loaded


def check(failed: object) -> None:
    if failed:
        raise RuntimeError(library().attn_last_error().decode())


def view_all(tensors: Sequence[Tensor]) -> tuple[Any, c_size_t]:
    def view(x: Tensor) -> View:
        dims = c_int64 * x.dim()
        shape, strides = dims(*x.shape), dims(*x.stride())
        place = ON_GPU if x.dim() else ON_HOST
        return View(x.data_ptr(), TYPES.index(x.dtype), x.dim(), shape, strides, place)

    return (View * len(tensors))(*map(view, tensors)), c_size_t(len(tensors))


class Kernel:
    """Its calls go to the default stream, which is PyTorch's."""

    def __init__(self, spec: Path, gpu: str, gradients: Sequence[str] = ()) -> None:
        options = Options(target=TARGET, gpu=gpu.encode())
        self.handle = c_void_p(library().attn_compile_file(bytes(spec), byref(options)))
        check(not self.handle)
        if gradients:
            names = (c_char_p * len(gradients))(*(name.encode() for name in gradients))
            library().attn_gradient.restype = c_void_p
            self.handle = c_void_p(
                library().attn_gradient(self.handle, names, c_size_t(len(names)))
            )
            check(not self.handle)
        self.input_names = self._list(library().attn_input_name)
        self.result_names = self._list(library().attn_result_name)

    def _list(self, name_at: Callable[[c_void_p, c_size_t], bytes]) -> list[str]:
        names = (name_at(self.handle, c_size_t(position)) for position in count())
        return [name.decode() for name in takewhile(bool, names)]

    def _allocate(self, inputs: tuple[Any, c_size_t], position: int) -> Tensor:
        kind, rank, shape = c_int32(), c_int32(), (c_int64 * MAX_RANK)()
        found = byref(kind), byref(rank), shape
        check(library().attn_describe_result(self.handle, *inputs, c_size_t(position), *found))
        # What a kernel fails to write must not pass for the last kernel's result.
        return torch.full(shape[: rank.value], torch.nan, dtype=TYPES[kind.value], device=DEVICE)

    def bind(self, named: Mapping[str, Tensor]) -> Callable[[], dict[str, Tensor]]:
        """A call that always writes into the same results."""
        tensors = [x if x.dim() else x.cpu() for x in map(named.__getitem__, self.input_names)]
        inputs = view_all(tensors)
        results = {name: self._allocate(inputs, i) for i, name in enumerate(self.result_names)}
        arguments = (self.handle, *inputs, *view_all(list(results.values())), None)

        def call(_keep_alive: object = tensors) -> dict[str, Tensor]:
            check(library().attn_run(*arguments))
            return results

        return call

    def wait(self) -> None:
        check(library().attn_wait(self.handle, None))
