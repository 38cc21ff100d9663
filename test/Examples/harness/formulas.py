"""What each example means, in f64, as a function with its name and its inputs' names.

These follow the equations and not the specs' ops, so that a mistake in a spec shows.
"""

import numpy as np

from harness import maths
from harness.maths import age, attend, mix, per_head, per_head_scalar, per_sequence, scores


def projection(x, w):
    return x @ w


def dense(q, k, v):
    logits = scores(q, k)
    return {"out": attend(logits, v), "lse": np.logaddexp.reduce(logits, -1, initial=-np.inf)}


def masked(q, k, v, mask):
    return attend(scores(q, k), v, mask)


def causal(q, k, v):
    return masked(q, k, v, age(q, k) >= 0)


def window(q, k, v, width):
    return masked(q, k, v, (age(q, k) >= 0) & (age(q, k) < width))


def document(q, k, v, doc):
    p, t = maths.positions(q, k)
    same = doc[:, p.clip(0)] == doc[:, None, :]
    return masked(q, k, v, (t <= p) & same[:, None])


def padded(q, k, v, length):
    return masked(q, k, v, np.arange(k.shape[2]) < per_sequence(length))


def prefix_lm(q, k, v, prefix):
    p, t = maths.positions(q, k)
    return masked(q, k, v, (t <= p) | (t < per_sequence(prefix)))


def alibi(q, k, v, slope):
    return attend(scores(q, k) - per_head_scalar(slope) * age(q, k), v, age(q, k) >= 0)


def softcap(q, k, v, cap):
    return attend(cap * np.tanh(scores(q, k) / cap), v, age(q, k) >= 0)


def rel_bias(q, k, v, table):
    return attend(scores(q, k) + table[:, k.shape[2] - 1 - age(q, k)], v)


def sinks(q, k, v, sink):
    weights = np.exp(scores(q, k)) * (age(q, k) >= 0)
    return mix(weights / (weights.sum(-1, keepdims=True) + np.exp(per_head_scalar(sink))), v)


def sigmoid(q, k, v):
    return mix((age(q, k) >= 0) / (1 + np.exp(-scores(q, k))), v)


def dropout(q, k, v, rate, seed):
    weights = maths.softmax(scores(q, k), age(q, k) >= 0)
    kept = maths.uniform(int(seed), weights.shape) >= rate
    return mix(np.where(kept, weights / (1 - rate), 0), v)


def linear(q, k, v):
    fq, fk = (np.where(x > 0, x + 1, np.exp(x)) for x in (q, k))
    return mix(maths.normalise(maths.products(fq, fk) * (age(q, k) >= 0)), v)


def _causal_each(q, keys, values):
    """Causal attention for sequences of different lengths, each given as [G, length, size]."""
    each = zip(q, keys, values, strict=True)
    return np.concatenate([causal(q[None], k[None], v[None]) for q, k, v in each])


def paged(q, k, v, pages, length):
    def read(pool):
        for table, count in zip(pages, length, strict=True):
            page, slot = np.divmod(np.arange(count), pool.shape[2])
            yield pool[table[page], :, slot].swapaxes(0, 1)

    return _causal_each(q, read(k), read(v))


def continuous_batching(q, k, v, sequence, position, pages, cache_k, cache_v):
    page, slot = np.divmod(position, cache_k.shape[2])
    new_k, new_v = cache_k.copy(), cache_v.copy()
    new_k[pages[sequence, page], :, slot] = k
    new_v[pages[sequence, page], :, slot] = v
    out = paged(q[:, :, None], new_k, new_v, pages[sequence], position + 1)
    return {"out": out[:, :, 0], "new_cache_k": new_k, "new_cache_v": new_v}


def int8_cache(q, k, v, k_scale, v_scale, length):
    def read(cache, scale):
        return [x[:, :count] for x, count in zip(cache * scale[..., None], length, strict=True)]

    return _causal_each(q, read(k, k_scale), read(v, v_scale))


def shared_prefix(q, k, v, prefix_k, prefix_v):
    def join(prefix, own):
        return np.concatenate([np.stack([prefix] * len(own)), own], axis=2)

    lengths = np.full(len(q), prefix_k.shape[1])
    return prefix_lm(q, join(prefix_k, k), join(prefix_v, v), lengths)


def rotary_qk_norm(q, k, v, q_scale, k_scale):
    p, t = maths.positions(q, k)
    q = maths.rotary(maths.rms_norm(q, q_scale, 1e-6), p[:, 0], 10000)
    k = maths.rotary(maths.rms_norm(k, k_scale, 1e-6), t, 10000)
    return causal(q, k, v)


def latent(q, q_rope, latent, k_rope, wk, wv):
    k = latent[:, None] @ wk.swapaxes(1, 2)
    k = np.concatenate([k, per_head(k_rope[:, None], q)], axis=-1)
    return causal(np.concatenate([q, q_rope], axis=-1), k, latent[:, None] @ wv)


def differential(q1, q2, k1, k2, v, scale, **keyword):
    seen = age(q1, k1) >= 0
    first, second = maths.softmax(scores(q1, k1), seen), maths.softmax(scores(q2, k2), seen)
    return maths.rms_norm(mix(first - keyword["lambda"] * second, v), scale, 1e-5)


def forgetting(q, k, v, gate):
    p, t = maths.positions(q, k)
    factors = np.where(t <= p, 1 / (1 + np.exp(-gate[:, :, None, :])), 1)
    from_t_on = np.cumprod(factors[..., ::-1], -1)[..., ::-1]
    return mix(maths.normalise(np.exp(scores(q, k)) * from_t_on / factors * (t <= p)), v)


def neighbourhood(q, k, v, radius):
    def along(size):
        side = min(2 * radius + 1, size)
        first = (np.arange(size)[:, None] - radius).clip(0, size - side)
        return (first <= np.arange(size)) & (np.arange(size) < first + side)

    flat = [x.reshape(*x.shape[:2], -1, x.shape[-1]) for x in (q, k, v)]
    return masked(*flat, np.kron(along(q.shape[2]), along(q.shape[3]))).reshape(v.shape)


def chosen_blocks(q, k, v, blocks):
    chosen = (blocks[..., None] == np.arange(k.shape[2]) // 64).any(3)
    chosen = np.repeat(per_head(chosen, q), q.shape[2] // blocks.shape[2], axis=2)
    return masked(q, k, v, chosen & (age(q, k) >= 0))


def retention(q, k, v, decay):
    return mix(scores(q, k) * np.where(age(q, k) >= 0, per_head_scalar(decay) ** age(q, k), 0), v)


def relative_vectors(q, k, v, rel_k, rel_v):
    reach = len(rel_k) // 2
    rows = []
    for i, ages in enumerate(age(q, k)):
        entry = reach - ages.clip(-reach, reach)
        rows.append(attend(scores(q[:, :, i : i + 1], k + rel_k[entry]), v + rel_v[entry]))
    return np.concatenate(rows, axis=2)


def simplicial(q, k1, k2, v1, v2, width1, width2):
    rows = []
    for i, ages in enumerate(age(q, k1)):
        first, second = (np.flatnonzero((ages >= 0) & (ages < w)) for w in (width1, width2))
        u, t = (index.ravel() for index in np.meshgrid(first, second))
        keys, values = k1[:, :, u] * k2[:, :, t], v1[:, :, u] * v2[:, :, t]
        rows.append(attend(scores(q[:, :, i : i + 1], keys), values))
    return np.concatenate(rows, axis=2)
