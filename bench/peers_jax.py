"""The layers under jax.jit."""

from collections.abc import Callable, Iterator
from functools import partial

import jax

import jax_layers
from contender import Contender
from jax_layers import Arrays
from tensors import Tensors


def with_gradients(layer: Callable[[Arrays], Arrays], inputs: Arrays) -> Arrays:
    floats = {name: x for name, x in inputs.items() if x.dtype.kind == "f" and name != "d_out"}
    out, pull_back = jax.vjp(lambda varied: layer(inputs | varied)["out"], floats)
    (gradients,) = pull_back(inputs["d_out"])
    return {"out": out} | {f"d_{name}": x for name, x in gradients.items()}


def jit(example: str, inputs: Tensors) -> Iterator[Contender]:
    layer, arrays = getattr(jax_layers, example), jax.device_put(inputs)
    compiled = jax.jit(partial(with_gradients, layer) if "d_out" in inputs else layer)
    yield Contender(lambda: jax.block_until_ready(compiled(arrays)), jax.device_get)
