"""attn's Python package on PyTorch's tensors. Like SDPA, each call allocates its results."""

import functools
from collections.abc import Iterator

import attn
from contender import Contender, Way
from peers.torch_arrays import to_numpy, to_torch
from process import EXAMPLES
from tensors import Tensors

VERSION = attn.__version__

load = functools.cache(attn.load)


def call(example: str, inputs: Tensors) -> Iterator[Way]:
    def prepare() -> Contender:
        kernel = load(EXAMPLES / f"{example}.mlir")
        run = functools.partial(kernel, *(to_torch(inputs[name]) for name in kernel.input_names))
        has_more = len(kernel.result_names) > 1
        return Contender(run, lambda value: {"out": to_numpy(value.out if has_more else value)})

    yield Way("call", prepare, is_fused=True)
