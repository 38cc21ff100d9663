"""The layers under jax.jit."""

from collections.abc import Iterator

import jax

import jax_layers
from contender import Contender
from tensors import Tensors


def jit(example: str, inputs: Tensors) -> Iterator[Contender]:
    layer, arrays = jax.jit(getattr(jax_layers, example)), jax.device_put(inputs)
    yield Contender(lambda: jax.block_until_ready(layer(arrays)), jax.device_get)
