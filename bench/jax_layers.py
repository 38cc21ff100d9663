"""The example layers in plain JAX, which stores their scores.

Each function has its example's name, takes the example's inputs and returns its results. The
equations are in the form that the layers' authors gave them: tokens before heads, masks added as a
bias, one softmax over the joined logits of all key sets, and weights that are normalised before
they meet the values.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array: TypeAlias = jax.Array
Arrays: TypeAlias = dict[str, Array]


def project(p: Arrays, name: str, x: Array) -> Array:
    """[..., M] to [..., H, D]. Queries are divided by the root of D."""
    y = jnp.tensordot(x, p[f"w{name}"], 1) + p.get(f"b{name}", 0)
    return y / math.sqrt(y.shape[-1]) if name == "q" else y


def project_all(p: Arrays, xq: Array, xkv: Array) -> tuple[Array, Array, Array]:
    return project(p, "q", xq), project(p, "k", xkv), project(p, "v", xkv)


def finish(p: Arrays, heads: Array) -> Arrays:
    return {"out": jnp.tensordot(heads, p["wo"], 2) + p.get("bo", 0)}


def bias(mask: Array) -> Array:
    return jnp.where(mask, 0.0, -1e10)


def score(q: Array, k: Array) -> Array:
    return jnp.einsum("...qhd,...thd->...hqt", q, k)


def mix(weights: Array, v: Array) -> Array:
    return jnp.einsum("...hqt,...the->...qhe", weights, v)


def attend(q: Array, k: Array, v: Array, mask: Array | None = None) -> Array:
    logits = score(q, k) if mask is None else score(q, k) + bias(mask)
    return mix(jax.nn.softmax(logits), v)


def haiku_mha(p: Arrays) -> Arrays:
    logits = score(project(p, "q", p["query"]), project(p, "k", p["key"]))
    logits = jnp.where(p["mask"], logits, -1e30)
    return finish(p, mix(jax.nn.softmax(logits), project(p, "v", p["value"]))) | {"logits": logits}


def flax_mha(p: Arrays) -> Arrays:
    return finish(p, attend(*project_all(p, p["xq"], p["xkv"]), p["mask"]))


def key_mask(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["xq"], p["xkv"])
    return finish(p, attend(q, k, v * p["mask_k"][:, :, None, None]))


def multi_repeat(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["xq"], p["xkv"])
    k, v = (jnp.repeat(x[:, None], q.shape[2], 1) for x in (k, v))
    return finish(p, attend(q.swapaxes(1, 2), k, v, p["mask"]).swapaxes(1, 2))


def toeplitz(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    height, width = (extent // 2 for extent in p["table"].shape[1:])
    x, y = np.divmod(np.arange(height * width), width)
    offsets = (x[:, None] - x + height) * 2 * width + y[:, None] - y + width
    gain = jnp.abs(p["table"].reshape(len(p["table"]), -1)[:, offsets])
    gain = jnp.pad(gain, ((0, 0), (1, 0), (1, 0)), constant_values=1)
    weights = score(jax.nn.relu(q) + 1e-8, jax.nn.relu(k) + 1e-8) * gain + 1e-8
    return finish(p, mix(weights / weights.sum(-1, keepdims=True), v))


def softmax_jointly(logits: Sequence[Array]) -> list[Array]:
    weights = jax.nn.softmax(jnp.concatenate(logits, -1))
    return list(jnp.split(weights, np.cumsum([x.shape[-1] for x in logits[:-1]]), -1))


# Combiner's tokens lie in a grid, [B, S, L, H, D], and their logits are [B, S, L, H, keys]. Token
# (s, l) meets the keys (s, t) of its row, or the keys (t, l) of its column.
ROW, COLUMN = "bsthd", "btlhd"


def score_along(keys: str, q: Array, k: Array, mask: Array) -> Array:
    return jnp.einsum(f"bslhd,{keys}->bslht", q, k) + bias(mask)


def mix_along(keys: str, weights: Array, v: Array) -> Array:
    return jnp.einsum(f"bslht,{keys}->bslhd", weights, v)


def attend_jointly(q: Array, sets: Sequence[tuple[str, Array, Array, Array]]) -> Array:
    """Each set has its keys' axes, its keys, its values and a mask over [S, L, 1, keys]."""
    weights = softmax_jointly([score_along(axes, q, k, mask) for axes, k, _, mask in sets])
    return sum(mix_along(axes, w, v) for (axes, _, v, _), w in zip(sets, weights, strict=True))


def index_grid(q: Array) -> tuple[Array, Array, Array, Array]:
    """A token's row and column, and a key's row and column, shaped for the masks."""
    rows, columns = np.arange(q.shape[1]), np.arange(q.shape[2])
    return rows[:, None, None, None], columns[:, None, None], rows, columns


def summarise(q: Array, k: Array, v: Array) -> tuple[Array, Array]:
    """The key and value that stand for all the tokens along axis -3."""
    return k.max(-3), attend(q.max(-3, keepdims=True), k, v)[..., 0, :, :]


def combiner_fixed(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    row, column, key_row, key_column = index_grid(q)
    sets = [(ROW, k, v, key_column <= column), ("bthd", *summarise(q, k, v), key_row < row)]
    return finish(p, attend_jointly(q, sets))


def combiner_axial_rowmajor(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    row, column, key_row, key_column = index_grid(q)
    logits = jnp.einsum(f"bslhd,{ROW}->bslht", q, k)
    rows = mix_along(ROW, jax.nn.softmax(logits), v)
    mixed = jnp.tensordot(rows, p["w_row"], 2) + p["x"]
    normed = jax.nn.standardize(mixed, epsilon=1e-6) * p["ln_scale"] + p["ln_bias"]
    far_logits = score_along(COLUMN, q, project(p, "_row_key", normed), key_row < row)
    near, far = softmax_jointly([logits + bias(key_column <= column), far_logits])
    return finish(p, mix_along(ROW, near, v) + mix_along(COLUMN, far, rows))


def combiner_axial_mixture(p: Arrays) -> Arrays:
    q, k, v = project_all(p, p["x"], p["x"])
    row, column, key_row, key_column = index_grid(q)

    def summarise_before(keys: str, mask: Array, reverse: bool = False) -> tuple[Array, Array]:
        """At each place, the summary of the places before it in its row or column."""
        axis = keys.index("t")
        top_q, top_k = (lax.cummax(x, axis, reverse) for x in (q, k))
        value = mix_along(keys, jax.nn.softmax(score_along(keys, top_q, k, mask)), v)
        step = -1 if reverse else 1
        return jnp.roll(top_k, step, axis), jnp.roll(value, step, axis)

    above = summarise_before(COLUMN, key_row <= row)
    left = summarise_before(ROW, key_column <= column)
    right = summarise_before(ROW, key_column >= column, reverse=True)
    sets = [
        (COLUMN, k, v, key_row < row),
        (ROW, k, v, key_column <= column),
        (ROW, *above, (row > 0) & (key_column != column)),
        (COLUMN, *left, (key_row < row) & (column > 0)),
        (COLUMN, *right, (key_row < row) & (column < column.size - 1)),
    ]
    return finish(p, attend_jointly(q, sets))


def combiner_logsparse(p: Arrays) -> Arrays:
    """For a power of two of tokens. At each level, every other block reads the one before it."""
    q, k, v = project_all(p, p["x"], p["x"])
    batch, tokens, heads, _ = q.shape
    sizes = [1 << level for level in range((tokens - 2).bit_length())]

    def in_blocks(x: Array, size: int) -> Array:
        return x.reshape(batch, -1, size, *x.shape[2:])

    logits, values = [(q * k).sum(-1, keepdims=True)], []
    for size in sizes:
        key, value = summarise(*(in_blocks(x, size) for x in (q, k, v))) if size > 1 else (k, v)
        readers = in_blocks(jnp.roll(q, -size, 1), size)
        level = jnp.einsum("bnqhd,bnhd->bnqh", readers, key).reshape(batch, tokens, heads, 1)
        logits.append(jnp.roll(level, size, 1) + bias(np.arange(tokens)[:, None, None] & size != 0))
        values.append(value)

    own, *weights = softmax_jointly(logits)
    total = own * v
    for size, weight, value in zip(sizes, weights, values, strict=True):
        part = in_blocks(jnp.roll(weight, -size, 1), size) * value[:, :, None]
        total += jnp.roll(part.reshape(v.shape), size, 1)
    return finish(p, total)
