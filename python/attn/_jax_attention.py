"""The kernels behind attn.flax, and how JAX's arrays are fitted to them."""

import functools
import math
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from attn import _dsl as dsl
from attn import _jax_random as random
from attn import _jax_sharding as sharding
from attn._kernel import Kernel
from attn._values import DType, Value, cast, maximum, rsqrt, where

# A bias this low stands for a mask.
_LOW_BIAS = -1000

# The axes of each optional input, and its type. B stands for all the batch axes.
_OPTIONS = {
    "bias": ("BHQT", "float"),
    "mask": ("BHQT", "bool"),
    "keep": ("QT", "bool"),
    "boost": ("", "f32"),
    "key": ("2", "i32"),
    "threshold": ("", "i64"),
    "head": ("BH", "i32"),
    "heads": ("", "i32"),
    "rate": ("", "f32"),
    "seed": ("", "i64"),
}


class Variant(NamedTuple):
    """What a kernel's equations depend on, besides which inputs it has."""

    causal: bool
    fill: float
    """The score of a masked key."""
    sum_type: DType | None
    """The type in which a score and its bias are added, if it is narrower than f32."""
    result_type: DType | None
    """By default, that of the queries."""
    generator: random.Generator | None


def prepare_dropout(
    rng: jax.Array, rate: float, is_shared: bool, scores: tuple[int, ...], dtype: Any
) -> tuple[dict[str, Any], random.Generator | None]:
    """The inputs with which a kernel drops the weights that `jax.random.bernoulli` would."""
    probability = 1.0 - rate
    real = jnp.promote_types(dtype, jnp.float32)
    boost = (1 / jnp.asarray(probability, dtype)).astype(real)
    if is_shared:
        # All heads read this table, which is faster than each of them computing it.
        return {"keep": jax.random.bernoulli(rng, probability, scores[-2:]), "boost": boost}, None
    generator = random.find_generator(rng, probability)
    if generator is None:
        seed = jax.random.bits(rng, dtype=jnp.uint32).view(jnp.int32)
        return {"rate": jnp.asarray(rate, real), "seed": seed}, None
    # Each head is told its number, since a device may have only some of them.
    heads = math.prod(scores[:-2])
    return {
        "boost": boost,
        "key": jax.random.key_data(rng).view(jnp.int32),
        "threshold": random.find_threshold(probability),
        "head": jnp.arange(heads, dtype=jnp.int32).reshape(scores[:-2]),
        "heads": jnp.asarray(heads, jnp.int32),
    }, generator


def _attend(variant: Variant, q: jax.Array, k: jax.Array, v: jax.Array, **given: Any) -> jax.Array:
    """Attention of q, k and v of the shape [batch..., length, heads, depth], with any of
    `_OPTIONS`. Those may lack leading axes, or have axes of size 1."""
    batch = tuple(range(q.ndim - 3))
    operands: dict[str, tuple[jax.Array, sharding.Labels]] = {
        "q": (q, (*batch, *"QHD")),
        "k": (k, (*batch, *"THD")),
        "v": (v, (*batch, *"THE")),
    }
    for name, x in given.items():
        axes = _OPTIONS[name][0]
        labels = (*batch, *axes[1:]) if axes.startswith("B") else tuple(axes)
        operands[name] = jnp.expand_dims(x, range(len(labels) - x.ndim)), labels
    # attn's own dropout would repeat its pattern on every device.
    parallel = () if "seed" in given else (*batch, "H")
    run = functools.partial(_attend_locally, variant)
    return sharding.call_on_shards(run, operands, (*batch, *"QHE"), parallel)


attend = jax.jit(_attend, static_argnums=0)


def _attend_locally(
    variant: Variant, q: jax.Array, k: jax.Array, v: jax.Array, **given: jax.Array
) -> jax.Array:
    batch = q.shape[:-3]

    def merge_batch(x: jax.Array) -> jax.Array:
        rest = x.shape[len(batch) :]
        if math.prod(x.shape[: len(batch)]) == 1:
            return x.reshape(1, *rest)
        return jnp.broadcast_to(x, (*batch, *rest)).reshape(math.prod(batch), *rest)

    # An input is declared without the axes that it broadcasts along. Its gradient is then summed
    # as it is made, and never stored at the size of the scores.
    declared = []
    for name, x in given.items():
        axes = _OPTIONS[name][0]
        x = merge_batch(x) if axes.startswith("B") else x
        kept = {axis: size for axis, size in zip(axes, x.shape, strict=True) if size != 1}
        declared.append((name, "".join(kept)))
        given[name] = x.reshape(tuple(kept.values()))
    kernel = make_kernel(variant, tuple(declared))
    out: jax.Array = kernel(merge_batch(q), merge_batch(k), merge_batch(v), **given)
    return out.reshape(*batch, *out.shape[1:])


@functools.cache
def make_kernel(variant: Variant, options: tuple[tuple[str, str], ...]) -> Kernel:
    """The kernel of q, k, v and the named options, each with the axes that it is paired with."""
    axes = dict(options)
    inputs = {"q": "float[B,Q,H,D]", "k": "float[B,T,G,D]", "v": "float[B,T,G,E]"}
    for name, letters in options:
        inputs[name] = _OPTIONS[name][1] + (f"[{','.join(letters)}]" if letters else "")

    @dsl.kernel(**inputs)
    def attention(q: Value, k: Value, v: Value, **given: Value) -> dsl.Result:
        # With a depth of 0, the scores are 0.
        s = dsl.einsum("bq(gr)d,btgd->b(gr)qt", q, k) * rsqrt(maximum(q.shape[-1], 1))

        def spread(name: str) -> Value:
            def read(b: Value, h: Value, i: Value, j: Value) -> Value:
                index = {"B": b, "H": h, "Q": i, "T": j}
                return given[name][tuple(index[axis] for axis in axes[name])]

            return dsl.map(s.shape, read) if axes[name] else given[name]

        if "bias" in given:
            bias = spread("bias")
            s = s + bias
            if variant.sum_type:
                # Where all of a row's biases are low, Flax's rounding decides which keys count.
                # Elsewhere it would only add noise.
                s = where(bias <= _LOW_BIAS, cast(s, variant.sum_type), s)
        # One mask for both conditions lets the backward pass skip the tiles of either.
        conditions = [dsl.map(s.shape, lambda i, j: j <= i)] if variant.causal else []
        conditions += [spread("mask")] if "mask" in given else []
        if conditions:
            s = dsl.mask(s, functools.reduce(operator.and_, conditions), variant.fill)
        p = dsl.softmax(s)
        if "keep" in given:
            p = p * spread("keep") * given["boost"]
        if variant.generator:
            queries, keys = s.shape[2:]
            position = dsl.map((queries, keys), lambda i, j: i * keys + j)
            index = spread("head") * (queries * keys) + position
            size = given["heads"] * (queries * keys)
            keep = random.draw(variant.generator, given["key"], given["threshold"], index, size)
            p = p * keep * given["boost"]
        if "seed" in given:
            p = dsl.dropout(p, given["rate"], given["seed"])
        out = dsl.einsum("b(gr)qt,btge->bq(gr)e", p, v)
        return (out, variant.result_type) if variant.result_type else out

    return attention
