"""attn as the `attention_fn` of Flax's multi-head attention, in Linen or NNX."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from attn import _variants
from attn._core import Error

__all__ = ["dot_product_attention"]


def dot_product_attention(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    bias: jax.Array | None = None,
    mask: jax.Array | None = None,
    broadcast_dropout: bool = True,
    dropout_rng: jax.Array | None = None,
    dropout_rate: float = 0.0,
    deterministic: bool = False,
    dtype: Any = None,
    precision: Any = None,
    module: Any = None,
    is_causal: bool = False,
) -> jax.Array:
    """Takes the place of `flax.linen.dot_product_attention` and `flax.nnx.dot_product_attention`.

    With `broadcast_dropout` it drops the same weights as Flax, and without, others. Sums are
    always in f32, so `precision` has no effect.
    """
    if module is not None:
        raise Error("attn stores no weights; for sow_weights, use Flax's own attention")
    if not query.ndim == key.ndim == value.ndim >= 3:
        raise Error("query, key and value must have the same number of axes, at least 3")
    batch, (queries, _, depth), keys = query.shape[:-3], query.shape[-3:], key.shape[-3]
    if not batch == key.shape[:-3] == value.shape[:-3]:
        raise Error("query, key and value must have the same batch axes")
    dtype = jnp.result_type(query, key, value, float) if dtype is None else dtype

    def merge_batch(x: jax.Array) -> jax.Array:
        return x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:])

    def like_scores(x: jax.Array) -> jax.Array:
        shape = (1,) * (query.ndim - x.ndim) + x.shape
        leading = shape[:-3] if math.prod(shape[:-3]) == 1 else batch
        return merge_batch(jnp.broadcast_to(x, (*leading, *shape[-3:-1], keys)))

    options: dict[str, Any] = {}
    if bias is not None:
        options["bias"] = like_scores(jnp.asarray(bias, jnp.result_type(bias, float)))
    if mask is not None:
        options["mask"] = like_scores(jnp.asarray(mask, bool))
    if not deterministic and dropout_rate > 0:
        if dropout_rng is None:
            raise Error("dropout needs a dropout_rng")
        options["rate"] = dropout_rate
        if broadcast_dropout:
            options["keep"] = jax.random.bernoulli(dropout_rng, 1 - dropout_rate, (queries, keys))
        else:
            options["seed"] = jax.random.bits(dropout_rng, dtype=jnp.uint32).view(jnp.int32)

    # As in Flax, a row with every key masked gives the mean of the values.
    kernel = _variants.dot_product("bqh", "bqh", tuple(options), is_causal, -1e30)
    q, k, v = (merge_batch(jnp.asarray(x, dtype)) for x in (query, key, value))
    out: jax.Array = kernel(q, k, v, 1 / math.sqrt(depth), *options.values())
    return out.reshape(*batch, *out.shape[1:]).astype(dtype)
