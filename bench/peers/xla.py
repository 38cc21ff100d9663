"""Plain equations under jax.jit: the cores, which XLA may fuse, and the layers."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp

import jax_layers
from contender import Contender, Way
from jax_layers import Array, Arrays
from peers.core import Core
from peers.forms import Bound, Kernel, offer
from tensors import Tensors

VERSION = jax.__version__


def equations(core: Core) -> Bound:
    product = partial(jnp.einsum, preferred_element_type=jnp.float32)

    def attend(q: Array, k: Array, v: Array, bias: Array | None) -> Array:
        scores = product("bhqd,bhtd->bhqt", q, k) * core.scale
        if core.cap:
            scores = core.cap * jnp.tanh(scores / core.cap)
        weights = jax.nn.softmax(scores if bias is None else scores + bias)
        return product("bhqt,bhtd->bhqd", weights.astype(v.dtype), v)

    compiled, arrays = jax.jit(attend), jax.device_put([*core.by_head(), core.bias])
    return Bound(lambda: compiled(*arrays).block_until_ready(), jax.device_get)


KERNELS = [
    Kernel("jit", "f32 bf16 f16 bidirectional more_queries cap bias", equations, stores_scores=True)
]

attention = partial(offer, KERNELS, may_split=False)


def with_gradients(forward: Callable[[Arrays], Arrays], inputs: Arrays) -> Arrays:
    floats = {name: x for name, x in inputs.items() if x.dtype.kind == "f" and name != "d_out"}
    out, pull_back = jax.vjp(lambda varied: forward(inputs | varied)["out"], floats)
    (gradients,) = pull_back(inputs["d_out"])
    return {"out": out} | {f"d_{name}": x for name, x in gradients.items()}


def layer(example: str, inputs: Tensors) -> Iterator[Way]:
    def prepare() -> Contender:
        forward, arrays = getattr(jax_layers, example), jax.device_put(inputs)
        compiled = jax.jit(partial(with_gradients, forward) if "d_out" in inputs else forward)
        return Contender(lambda: jax.block_until_ready(compiled(arrays)), jax.device_get)

    yield Way("jit", prepare, is_fused=False)
