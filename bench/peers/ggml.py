"""The flash attention of ggml, which llama.cpp runs on. Every mask must be stored for it."""

import os
import weakref
from ctypes import Structure, c_bool, c_char_p, c_float, c_int64, c_size_t, c_void_p
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.native import load_library
from tensors import BF16, Array, aligned

library = load_library("ggml/build/src/libggml-cpu.so")
library.ggml_version.restype = c_char_p

VERSION = library.ggml_version().decode()
TYPES = {np.dtype(np.float32): 0, np.dtype(np.float16): 1, BF16: 30}


class ContextSettings(Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("leaves_data_out", c_bool))


def ggml(name: str, *arguments: object) -> c_void_p:
    function = getattr(library, f"ggml_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


BACKEND = ggml("backend_cpu_init")
ggml("backend_cpu_set_n_threads", BACKEND, int(os.environ["OMP_NUM_THREADS"]))


def copy(direction: str, tensor: c_void_p, array: Array) -> None:
    whole = c_size_t(0), c_size_t(array.nbytes)
    ggml(f"backend_tensor_{direction}", tensor, c_void_p(array.ctypes.data), *whole)


def flash_attention(cache_type: DTypeLike, core: Core) -> Bound:
    """Its queries and results are always f32, and its masks f16."""
    arrays = [core.q.astype(np.float32), core.k.astype(cache_type), core.v.astype(cache_type)]
    if core.bias is not None:
        arrays.append(core.bias.astype(np.float16))
    context = ggml("init", ContextSettings(1 << 20, None, True))
    operands = [
        ggml("new_tensor_4d", context, TYPES[x.dtype], *map(c_int64, x.shape[::-1])) for x in arrays
    ]
    numbers = map(c_float, (core.scale, 0, core.cap))
    node = ggml("flash_attn_ext", context, *[*operands, None][:4], *numbers)
    graph = ggml("new_graph", context)
    ggml("build_forward_expand", graph, node)
    memory = ggml("backend_alloc_ctx_tensors", context, BACKEND)
    for operand, array in zip(operands, arrays, strict=True):
        copy("set", operand, aligned(array))

    def read(_: object) -> Array:
        out = np.empty(core.q.swapaxes(1, 2).shape, np.float32)
        copy("get", node, out)
        return out.swapaxes(1, 2)

    call = partial(library.ggml_backend_graph_compute, BACKEND, graph)
    weakref.finalize(call, ggml, "free", context)
    weakref.finalize(call, ggml, "backend_buffer_free", memory)
    return Bound(call, read)


ANY = "bidirectional more_queries grouped cap bias"
KERNELS = [
    Kernel("flash attention", f"{ANY} f32", partial(flash_attention, np.float32)),
    # Only f32 and f16 caches are multiplied in tiles, so bf16 is hopeless with many queries.
    Kernel("flash attention", "grouped cap bias bf16", partial(flash_attention, BF16)),
    Kernel("flash attention, f16 cache", f"{ANY} bf16 f16", partial(flash_attention, np.float16)),
]

attention = partial(offer, KERNELS)
