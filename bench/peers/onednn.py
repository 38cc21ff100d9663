"""oneDNN's fused graph for attention. On a CPU it stores the scores of one head at a time.

Its own causal mask, made of index ops, is several times slower there than a stored one.
"""

import weakref
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_int64, c_void_p
from functools import partial

import numpy as np

from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.native import load_library
from tensors import BF16, aligned, allocate

library = load_library("onednn/libattention.so")
library.createAttention.restype = c_void_p
library.dnnl_version.restype = POINTER(c_int)

VERSION = ".".join(map(str, library.dnnl_version()[:3]))
TYPES = {BF16: 2, np.dtype(np.float32): 3}


class Problem(Structure):
    """As in onednn.cpp."""

    _fields_ = (("numbers", c_int64 * 9), ("tensors", c_void_p * 5))


def graph(core: Core) -> Bound:
    batch, heads, _, queries, keys, size = core.sizes
    out = allocate(core.q.shape, core.q.dtype)
    bias = None if core.bias is None else aligned(core.bias)
    arrays = [*core.by_head(), bias, out]
    numbers = [TYPES[out.dtype], batch, heads, queries, keys, size]
    if bias is not None:
        numbers += [TYPES[bias.dtype], *bias.shape[:2]]
    addresses = (None if x is None else x.ctypes.data for x in arrays)
    problem, error = Problem(tuple(numbers), tuple(addresses)), c_char_p()
    handle = c_void_p(library.createAttention(byref(problem), byref(error)))
    if error.value:
        raise RuntimeError(error.value.decode())
    call = partial(library.runAttention, handle)
    # Until then, this also holds the arrays.
    weakref.finalize(call, lambda _: library.destroyAttention(handle), arrays)
    return Bound(call, lambda _: out)


attention = partial(
    offer,
    [Kernel("graph", "f32 bf16 bidirectional more_queries bias", graph, stores_scores=True)],
)
