"""attn's Python package on PyTorch's tensors. Like SDPA, each call allocates its results."""

import functools
from collections.abc import Iterator

import attn
from contender import Contender
from peers_torch import contender, to_torch
from process import EXAMPLES
from tensors import Tensors

load = functools.cache(attn.load)


def call(example: str, inputs: Tensors) -> Iterator[Contender]:
    kernel = load(EXAMPLES / f"{example}.mlir")
    arguments = [to_torch(inputs[name]) for name in kernel.input_names]
    has_more = len(kernel.result_names) > 1
    out = (lambda: kernel(*arguments).out) if has_more else functools.partial(kernel, *arguments)
    yield contender(out, *inputs["q"].shape)
