"""attn as the `attention_fn` of Flax's multi-head attention, in Linen or NNX."""

import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from attn._core import Error
from attn._jax_attention import Variant, attend, prepare_dropout
from attn._values import DType

__all__ = ["dot_product_attention"]

_HALVES: dict[Any, DType] = {np.dtype(jnp.bfloat16): "bf16", np.dtype(jnp.float16): "f16"}
_FLOATS = (*_HALVES, np.dtype(np.float32), np.dtype(np.float64))
_LOWEST = float(np.finfo(np.float32).min)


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
    force_fp32_for_softmax: Any = None,
    einsum_dot_general: Any = None,
    qk_attn_weights_einsum: Callable[..., jax.Array] | None = None,
    attn_weights_value_einsum: Callable[..., jax.Array] | None = None,
    *,
    promote_dtype: Callable[..., Any] | None = None,
    is_causal: bool | None = None,
) -> jax.Array:
    """Takes the place of `flax.linen.dot_product_attention` and `flax.nnx.dot_product_attention`.

    The two differ in the score that they give a masked key. A call that only NNX would accept gets
    NNX's result, and any other gets Linen's. Sums are in f32, or in f64 for f64 queries,
    whatever the `precision`.

    With a `module` to sow the weights into, or with einsums of your own, the weights must be
    stored whole, so Flax's own function runs.
    """
    if callable(force_fp32_for_softmax):
        # By position, NNX has its last two arguments where Linen has these.
        promote_dtype, force_fp32_for_softmax = force_fp32_for_softmax, None
        if einsum_dot_general is not None:
            is_causal, einsum_dot_general = einsum_dot_general, None
    einsums = einsum_dot_general, qk_attn_weights_einsum, attn_weights_value_einsum
    arrays = tuple(map(_as_array, (query, key, value)))
    q, k, v = (promote_dtype or _promote)(arrays, dtype=dtype)
    bias, mask = _as_array(bias), _as_array(mask)
    scores = _find_shape_of_scores(q, k, v, bias, mask)
    if module is not None:
        is_nnx = "flax.nnx" in sys.modules and isinstance(module, sys.modules["flax.nnx"].Module)
    elif force_fp32_for_softmax is not None or any(einsums):
        is_nnx = False
    else:
        is_grouped = not q.shape[-2] == k.shape[-2] == v.shape[-2]
        is_nnx = is_grouped or is_causal is not None or promote_dtype is not None

    if module is not None or any(einsums) or any(x.dtype not in _FLOATS for x in (q, k, v)):
        if module is None:
            cause = "custom einsums" if any(einsums) else f"the type {jnp.result_type(q, k, v)}"
            warnings.warn(f"attn cannot fuse {cause}, so Flax's own attention runs", stacklevel=2)
        rest = broadcast_dropout, dropout_rng, dropout_rate, deterministic, dtype, precision, module
        original = import_module("flax.nnx" if is_nnx else "flax.linen").dot_product_attention
        if is_nnx:
            return original(*arrays, bias, mask, *rest, promote_dtype or _promote, bool(is_causal))
        # A Linen layer may be given NNX's options through `functools.partial`.
        if is_causal:
            mask = jnp.logical_and(True if mask is None else mask, jnp.tri(*scores[-2:]))
        k, v = _repeat_heads(q, k, v)
        return original(q, k, v, bias, mask, *rest, force_fp32_for_softmax, *einsums)

    # `fill` is the score of a masked key. A bias can be lower still, so its value matters.
    if is_nnx and dropout_rate == 0:
        # NNX then calls `jax.nn.dot_product_attention`, whose scores are f32 at the least.
        score_type = jnp.promote_types(q.dtype, np.float32)
        fill = 0.7 * float(jnp.finfo(score_type).min)
    else:
        if promote_dtype:
            # NNX promotes these a second time.
            q, k = promote_dtype((q, k), dtype=q.dtype)
        score_type, fill = jnp.result_type(q, k), float(jnp.finfo(q.dtype).min)
    result_type = jnp.result_type(q.dtype, v.dtype, np.float32 if force_fp32_for_softmax else q)

    options: dict[str, Any] = {}
    sum_type, generator = None, None
    if bias is not None:
        options["bias"] = _convert_bias(bias, score_type)
        sum_type = _HALVES.get(jnp.result_type(score_type, options["bias"]))
    if mask is not None:
        options["mask"] = mask.astype(bool)
    if not deterministic and dropout_rate > 0:
        if dropout_rng is None:
            raise Error("dropout needs a dropout_rng, or else deterministic=True")
        inputs, generator = prepare_dropout(
            dropout_rng, dropout_rate, broadcast_dropout, scores, q.dtype
        )
        options |= inputs
    is_widened = q.dtype in _HALVES and result_type != q.dtype
    variant = Variant(bool(is_causal), fill, sum_type, "f32" if is_widened else None, generator)
    return attend(variant, *_stretch(q, k, v, scores), **options).astype(result_type)


def _as_array(x: Any) -> Any:
    # The test is far quicker than the conversion, which matters outside `jax.jit`.
    return x if x is None or isinstance(x, jax.Array) else jnp.asarray(x)


def _promote(arrays: tuple[jax.Array, ...], dtype: Any) -> list[jax.Array]:
    if dtype is None:
        dtype = jnp.result_type(*arrays)
        if not jnp.issubdtype(dtype, jnp.inexact):
            dtype = jnp.float32
    if not jnp.issubdtype(dtype, jnp.inexact):
        raise Error(f"dtype must be a floating-point type, not {np.dtype(dtype)}")
    return [x if x.dtype == dtype else x.astype(dtype) for x in arrays]


def _find_shape_of_scores(
    q: jax.Array, k: jax.Array, v: jax.Array, bias: Any, mask: Any
) -> tuple[int, ...]:
    """[batch..., heads, queries, keys], once the bias and the mask are broadcast with it."""

    def require(condition: bool, what: str) -> None:
        if not condition:
            raise Error(f"{what}, but their shapes are {q.shape}, {k.shape} and {v.shape}")

    arrays = "query, key and value"
    require(q.ndim == k.ndim == v.ndim >= 3, f"{arrays} need the same number of axes, at least 3")
    require(q.shape[:-3] == k.shape[:-3] == v.shape[:-3], f"{arrays} need the same batch axes")
    require(q.shape[-1] == k.shape[-1], f"of {arrays}, the first two need the same depth")
    require(k.shape[-3] == v.shape[-3], f"of {arrays}, the last two need the same length")
    heads = q.shape[-2]
    require(
        all(x.shape[-2] == heads or (x.shape[-2] and heads % x.shape[-2] == 0) for x in (k, v)),
        f"of {arrays}, the first needs a multiple of the others' heads",
    )
    scores: tuple[int, ...] = (*q.shape[:-3], heads, q.shape[-3], k.shape[-3])
    for name, x in ("bias", bias), ("mask", mask):
        try:
            scores = scores if x is None else jnp.broadcast_shapes(scores, x.shape)
        except (TypeError, ValueError):
            raise Error(
                f"{name} has the shape {x.shape}, which does not broadcast with the scores' "
                f"[batch..., heads, queries, keys] = {scores}"
            ) from None
    return scores


def _stretch(q: jax.Array, k: jax.Array, v: jax.Array, scores: tuple[int, ...]) -> list[jax.Array]:
    """Broadcasts q, k and v along any axis in which the bias or the mask is the larger."""
    *batch, heads, queries, keys = scores
    if k.shape[-2] != v.shape[-2]:
        k, v = _repeat_heads(q, k, v)
    shapes = [(*batch, queries, heads, q.shape[-1])]
    shapes += [(*batch, keys, *x.shape[-2:]) for x in (k, v)]
    pairs = zip((q, k, v), shapes, strict=True)
    return [x if x.shape == shape else jnp.broadcast_to(x, shape) for x, shape in pairs]


def _repeat_heads(q: jax.Array, k: jax.Array, v: jax.Array) -> list[jax.Array]:
    return [jnp.repeat(x, q.shape[-2] // x.shape[-2], axis=-2) for x in (k, v)]


def _convert_bias(bias: jax.Array, score_type: Any) -> jax.Array:
    if bias.weak_type or bias.dtype not in _FLOATS:
        bias = bias.astype(jnp.result_type(score_type, bias))
    if bias.dtype == np.float64 and score_type != np.float64:
        # It would make the whole call compute in f64. A plain cast would turn f64's lowest number
        # into -inf. The difference keeps the gradient.
        raised = _LOWEST + (bias - jax.lax.stop_gradient(bias))
        bias = jnp.where(jnp.isfinite(bias) & (bias < _LOWEST), raised, bias).astype(np.float32)
    return bias
