"""The example layers in plain JAX, which stores their scores.

Each function has its example's name, takes the example's inputs and returns its results. Heads
come before tokens, the layout in which XLA's batched products need no transposes.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array: TypeAlias = jax.Array
Arrays: TypeAlias = dict[str, Array]

FILL = -1e30


def project(p: Arrays, name: str, x: Array) -> Array:
    """[B, tokens..., M] to [B, H, tokens..., D]. Queries are divided by the root of D."""
    y = jnp.tensordot(x, p[f"w{name}"], 1) + p.get(f"b{name}", 0)
    return jnp.moveaxis(y / math.sqrt(y.shape[-1]) if name == "q" else y, -2, 1)


def project_all(p: Arrays, xq: Array, xkv: Array) -> tuple[Array, Array, Array]:
    return project(p, "q", xq), project(p, "k", xkv), project(p, "v", xkv)


def finish(p: Arrays, heads: Array) -> Arrays:
    return {"out": jnp.tensordot(jnp.moveaxis(heads, 1, -2), p["wo"], 2) + p.get("bo", 0)}


def scores(q: Array, k: Array, mask: Array = True) -> Array:
    return jnp.where(mask, q @ k.mT, FILL)


def weigh(logits: Array, v: Array) -> Array:
    """softmax(logits) @ v, dividing the small result and not the large weights."""
    weights = jnp.exp(logits - logits.max(-1, keepdims=True))
    return weights @ v / weights.sum(-1, keepdims=True)


def haiku_mha(p: Arrays) -> Arrays:
    logits = scores(project(p, "q", p["query"]), project(p, "k", p["key"]), p["mask"])
    return finish(p, weigh(logits, project(p, "v", p["value"]))) | {"logits": logits}


def flax_mha(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["xq"], p["xkv"])
    return finish(p, weigh(scores(q, k, p["mask"]), v))


def key_mask(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["xq"], p["xkv"])
    return finish(p, weigh(scores(q, k), v * p["mask_k"][:, None, :, None]))


def multi_repeat(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["xq"], p["xkv"])
    heads = weigh(scores(q.swapaxes(2, 3), k[:, :, None], p["mask"]), v[:, :, None])
    return finish(p, heads.swapaxes(2, 3))


def toeplitz(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    height, width = (extent // 2 for extent in p["table"].shape[1:])
    x, y = np.arange(height), np.arange(width)
    # Indexing one grid axis at a time gathers whole rows.
    gain = jnp.abs(p["table"])[:, :, y[:, None] - y + width][:, x[:, None] - x + height]
    gain = gain.swapaxes(2, 3).reshape(-1, height * width, height * width)
    gain = jnp.pad(gain, ((0, 0), (1, 0), (1, 0)), constant_values=1)
    # Here XLA does better with tokens before heads.
    q, k = (jax.nn.relu(x).swapaxes(1, 2) + 1e-8 for x in (q, k))
    weights = jnp.einsum("bqhd,bthd->bhqt", q, k) * gain + 1e-8
    heads = jnp.einsum(
        "bhqt,bthe->bqhe", weights / weights.sum(-1, keepdims=True), v.swapaxes(1, 2)
    )
    return {"out": jnp.einsum("bqhe,hem->bqm", heads, p["wo"]) + p["bo"]}


class KeySet(NamedTuple):
    """Some of the keys of a joint softmax: their logits, and how to sum their values."""

    logits: Array
    sum_values: Callable[[Array], Array]


def attend_jointly(sets: Sequence[KeySet]) -> Array:
    top = jnp.stack([keys.logits.max(-1, keepdims=True) for keys in sets]).max(0)
    weights = [jnp.exp(keys.logits - top) for keys in sets]
    total = sum(weight.sum(-1, keepdims=True) for weight in weights)
    return sum(keys.sum_values(w) for keys, w in zip(sets, weights, strict=True)) / total


def in_row(q: Array, k: Array, v: Array, mask: Array) -> KeySet:
    """Token (s, l) against the keys (s, l')."""
    return KeySet(scores(q, k, mask), lambda weights: weights @ v)


def in_earlier_rows(q: Array, k: Array, v: Array, mask: Array = True) -> KeySet:
    """Token (s, l) against the keys (s', l) with s' < s."""
    earlier = np.tri(q.shape[2], k=-1, dtype=bool)[:, None]
    logits = jnp.where(earlier & mask, jnp.einsum("bhsld,bhtld->bhslt", q, k), FILL)
    return KeySet(logits, lambda weights: jnp.einsum("bhslt,bhtle->bhsle", weights, v))


def causal(x: Array) -> Array:
    return np.tri(x.shape[-2], dtype=bool)


def summarise(q: Array, k: Array, v: Array) -> tuple[Array, Array]:
    """The key and value that stand for all the tokens along axis -2."""
    return k.max(-2), weigh(scores(q.max(-2, keepdims=True), k), v)[..., 0, :]


def summarise_before(q: Array, k: Array, v: Array, axis: int) -> tuple[Array, Array]:
    """At each place along `axis`, the summary of the places before it."""
    q, k, v = (jnp.moveaxis(x, axis, 3) for x in (q, k, v))
    running_max = [lax.associative_scan(jnp.maximum, x, axis=3) for x in (q, k)]
    summary = running_max[1], weigh(scores(running_max[0], k, causal(k)), v)
    key, value = (jnp.moveaxis(jnp.roll(x, 1, 3), 3, axis) for x in summary)
    return key, value


def combiner_fixed(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    keys, values = summarise(q, k, v)
    logits = jnp.einsum("bhsld,bhtd->bhslt", q, keys)
    summaries = KeySet(
        jnp.where(np.tri(q.shape[2], k=-1, dtype=bool)[:, None], logits, FILL),
        lambda weights: jnp.einsum("bhslt,bhte->bhsle", weights, values),
    )
    return finish(p, attend_jointly([in_row(q, k, v, causal(k)), summaries]))


def combiner_axial_rowmajor(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    rows = weigh(scores(q, k), v)
    mixed = jnp.einsum("bhsle,hem->bslm", rows, p["w_row"]) + p["x"]
    normed = jax.nn.standardize(mixed, epsilon=1e-6) * p["ln_scale"] + p["ln_bias"]
    columns = in_earlier_rows(q, project(p, "_row_key", normed), rows)
    return finish(p, attend_jointly([in_row(q, k, v, causal(k)), columns]))


def combiner_axial_mixture(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    row, column = np.arange(q.shape[2])[:, None, None], np.arange(q.shape[3])[:, None]
    above = summarise_before(q, k, v, axis=2)
    left = summarise_before(q, k, v, axis=3)
    mirrored = summarise_before(jnp.flip(q, 3), jnp.flip(k, 3), jnp.flip(v, 3), axis=3)
    right = jnp.flip(mirrored[0], 3), jnp.flip(mirrored[1], 3)
    sets = [
        in_earlier_rows(q, k, v),
        in_row(q, k, v, causal(k)),
        in_row(q, *above, (row > 0) & (column != column.T)),
        in_earlier_rows(q, *left, column > 0),
        in_earlier_rows(q, *right, column < column.size - 1),
    ]
    return finish(p, attend_jointly(sets))


def combiner_logsparse(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    tokens = q.shape[2]
    position = np.arange(tokens)

    def one_key_each(key: Array, value: Array, mask: Array) -> KeySet:
        logits = jnp.where(mask, (q * key).sum(-1), FILL)
        return KeySet(logits[..., None], lambda weight: weight * value)

    def summaries(level: int) -> KeySet:
        # Tokens with this bit set read the block before theirs: the first of each pair.
        size = 1 << level
        pairs = -(-tokens // (2 * size))
        padding = ((0, 0), (0, 0), (0, 2 * size * pairs - tokens), (0, 0))
        blocks = [
            jnp.pad(x, padding).reshape(*x.shape[:2], pairs, 2, size, -1)[:, :, :, 0]
            for x in (q, k, v)
        ]
        key, value = (jnp.repeat(x, 2 * size, 2)[:, :, :tokens] for x in summarise(*blocks))
        return one_key_each(key, value, position & size != 0)

    levels = range((tokens - 2).bit_length())
    return finish(p, attend_jointly([one_key_each(k, v, True), *map(summaries, levels)]))
