"""attn.flax against Linen and NNX, over the product of their options.

ATTN_FLAX_CASES says how many cases to run, or is "all". The order is a seeded shuffle that starts
with cases which between them have every value of every option.
"""

import collections
import functools
import itertools
import math
import os
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from common import normal
from flax import linen, nnx
from jax_common import assert_matches

from attn.flax import dot_product_attention

TYPES = {"f32": jnp.float32, "bf16": jnp.bfloat16, "f16": jnp.float16}
TOLERANCES = {"f32": (2e-5, 1e-4), "f16": (3e-3, 3e-3), "bf16": (2e-2, 2e-2)}
HEADS, DEPTH = 4, 8


def promote_to_bf16(arrays, dtype):
    return [x.astype(jnp.bfloat16) for x in arrays]


# The original, its own arguments, and the number of key heads.
CALLS = {
    "linen": (linen, {}, HEADS),
    "linen_fp32_softmax": (linen, {"force_fp32_for_softmax": True}, HEADS),
    "nnx": (nnx, {"is_causal": False}, HEADS),
    "nnx_causal": (nnx, {"is_causal": True}, HEADS),
    "nnx_grouped": (nnx, {}, 2),
    "nnx_causal_one_key_head": (nnx, {"is_causal": True}, 1),
    "nnx_promote_dtype": (nnx, {"promote_dtype": promote_to_bf16}, HEADS),
}
DROPOUTS = {
    "none": {},
    "deterministic": {"dropout_rate": 0.3, "deterministic": True},
    "shared": {"dropout_rate": 0.3},
    "each": {"dropout_rate": 0.3, "broadcast_dropout": False},
}
# These change the code. A bias or a mask has the axes named, where b is the last batch axis.
OPTIONS = {
    "call": list(CALLS),
    # The types of the query, of the key and the value, and `dtype`.
    "types": [
        *((name, name, None) for name in TYPES),
        ("bf16", "f32", None),
        ("f32", "f32", "bf16"),
    ],
    "batch": [(), (2,), (2, 3)],
    "lengths": [(1, 9), (11, 5), (70, 130)],
    "bias": [None, *itertools.product(["bhqt", "hqt", "bt", "q"], ["f32", "own"])],
    "mask": [None, ("bhqt", "bool"), ("qt", "float32"), ("bt", "int32"), ("bq", "bool")],
    "dropout": list(DROPOUTS),
}
Case = collections.namedtuple("Case", OPTIONS)
# These change only the data, so each case runs with all of them.
LOW_BIASES = [None, -1e4, -1e9, "lowest", -math.inf]
MASKS = ["causal", "random"]


def choose_cases():
    cases = list(itertools.starmap(Case, itertools.product(*OPTIONS.values())))
    random.Random(0).shuffle(cases)
    unseen = {(i, value) for i, values in enumerate(OPTIONS.values()) for value in values}
    first = []
    while unseen:
        first.append(max(cases[:500], key=lambda case: len(unseen & set(enumerate(case)))))
        unseen -= set(enumerate(first[-1]))
    count = os.environ.get("ATTN_FLAX_CASES", "14")
    return list(dict.fromkeys(first + cases))[: None if count == "all" else int(count)]


def find_shape(axes, scores):
    shape = [size if axis in axes else 1 for axis, size in zip("tqhb", scores[::-1], strict=False)]
    return tuple(shape[::-1])


def make_bias(shape, dtype, low):
    """Low for the first keys, as padding on the left is, and where Flax allows for whole rows."""
    bias = normal(*shape, seed=3)
    if low is not None:
        with np.errstate(over="ignore"):
            low = np.float32(jnp.finfo(dtype).min if low == "lowest" else low).astype(dtype)
        bias[..., : shape[-1] // 2] = low
        if np.isfinite(low):
            bias[..., 2::3, :] = low
    return bias.astype(dtype)


def make_mask(shape, dtype, kind):
    """Its true elements are not all 1. A random one hides some rows whole."""
    if kind == "causal":
        keep = np.broadcast_to(np.tri(*shape[-2:], dtype=bool), shape)
    else:
        keep = (normal(*shape, seed=4) > -0.5) & (np.arange(shape[-2]) % 4 != 1)[:, None]
    return np.where(keep, np.where(normal(*shape) > 0, 2, -1), 0).astype(dtype)


@pytest.mark.parametrize("case", choose_cases(), ids=lambda case: "-".join(map(str, case)))
def test_values_and_gradients(case):
    library, arguments, key_heads = CALLS[case.call]
    query_type, key_type, dtype = case.types
    arguments = arguments | DROPOUTS[case.dropout] | {"dtype": TYPES.get(dtype)}
    precision = "bf16" if "promote_dtype" in arguments else dtype or key_type
    queries, keys = case.lengths
    scores = (*case.batch, HEADS, queries, keys)
    q = normal(*case.batch, queries, HEADS, DEPTH).astype(TYPES[query_type])
    k, v = (
        normal(*case.batch, keys, key_heads, DEPTH, seed=i).astype(TYPES[key_type]) for i in (1, 2)
    )

    def run(function, bias, mask):
        def attend(*inputs):
            return function(*inputs, mask, dropout_rng=jax.random.key(1), **arguments)

        out, pull_back = jax.vjp(attend, q, k, v, bias)
        return out, *pull_back(normal(*out.shape, seed=5).astype(out.dtype))

    ours, theirs = (
        jax.jit(functools.partial(run, function))
        for function in (dot_product_attention, library.dot_product_attention)
    )
    if library is nnx and precision == "f16":
        # XLA cannot compile this one for a CPU.
        theirs = theirs.__wrapped__

    for low, kind in itertools.product(
        LOW_BIASES if case.bias else [None], MASKS if case.mask else [None]
    ):
        bias = mask = None
        if case.bias:
            axes, name = case.bias
            bias = make_bias(find_shape(axes, scores), TYPES.get(name, TYPES[precision]), low)
        if case.mask:
            mask = make_mask(find_shape(case.mask[0], scores), case.mask[1], kind)
        out, d_q, d_k, d_v, d_bias = ours(bias, mask)
        # NNX takes only some shapes that broadcast. This also gives the terms of d_bias.
        whole = [x if x is None else np.broadcast_to(x, scores) for x in (bias, mask)]
        expected, *gradients, terms = theirs(*whole)

        # Flax rounds as much as attn does. Next to 1e4, f32 has steps of 1e-3.
        noise = 2e-3 if low == -1e4 else 0
        for_values, for_gradients = (max(2 * each, noise) for each in TOLERANCES[precision])
        assert_matches(out, expected, for_values)
        # If each row has one key, all gradients but that of the values cancel.
        cancelled = abs(np.float64(gradients[2])).max()
        for actual, wanted in zip((d_q, d_k, d_v), gradients, strict=True):
            tolerance = max(for_gradients, TOLERANCES[query_type][1] if actual is d_q else 0)
            assert_matches(actual, wanted, tolerance, None if np.any(wanted) else cancelled)
        if case.bias:
            shape = (1,) * (len(scores) - bias.ndim) + bias.shape
            summed = tuple(i for i, size in enumerate(shape) if size == 1)
            wanted = np.float64(terms).sum(summed).reshape(bias.shape).astype(bias.dtype)
            scale = abs(np.float64(terms)).sum(summed).max() or cancelled
            assert_matches(d_bias, wanted, for_gradients, scale)
