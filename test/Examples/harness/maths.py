"""The parts that the formulas share, in plain NumPy."""

import numpy as np


def per_head(x, q):
    """A copy of each key head for each of q's heads that read it."""
    return np.repeat(x, q.shape[1] // x.shape[1], axis=1)


def products(q, k):
    return q @ per_head(k, q).swapaxes(-1, -2)


def scores(q, k):
    return products(q, k) / np.sqrt(q.shape[-1])


def positions(q, k):
    """A column of the queries' positions and a row of the keys'. They end together."""
    queries, keys = q.shape[-2], k.shape[-2]
    return np.arange(keys - queries, keys)[:, None], np.arange(keys)


def age(q, k):
    """How many steps each key is behind each query."""
    p, t = positions(q, k)
    return p - t


def per_sequence(x):
    return x[:, None, None, None]


def per_head_scalar(x):
    return x[:, None, None]


def normalise(weights):
    total = weights.sum(-1, keepdims=True)
    return weights / np.where(total == 0, 1, total)


def softmax(logits, seen=True):
    logits = np.where(seen, logits, -np.inf)
    top = logits.max(-1, keepdims=True, initial=-np.inf)
    return normalise(np.exp(logits - np.where(top == -np.inf, 0, top)))


def mix(weights, v):
    return weights @ per_head(v, weights)


def attend(logits, v, seen=True):
    return mix(softmax(logits, seen), v)


def rms_norm(x, scale, epsilon):
    return scale * x / np.sqrt(np.mean(x**2, -1, keepdims=True) + epsilon)


def turn(x, rotation):
    """Multiplies by complex numbers, with x's halves as the real and imaginary parts."""
    real, imaginary = np.split(x, 2, axis=-1)
    turned = (real + 1j * imaginary) * rotation
    return np.concatenate([turned.real, turned.imag], axis=-1)


def rotary(x, at, base):
    size = x.shape[-1]
    return turn(x, np.exp(1j * at[..., None] * base ** (-np.arange(0, size, 2) / size)))


def scramble(x):
    x &= 0xFFFFFFFF
    x = (x ^ x >> 16) * 0x21F0AAAD & 0xFFFFFFFF
    x = (x ^ x >> 15) * 0x735A2D97 & 0xFFFFFFFF
    return x ^ x >> 15


def uniform(seed, shape, stream=0):
    """Dropout's random numbers, as docs/language.md defines them."""
    state = np.uint64(scramble(scramble(seed) + (seed >> 32) + scramble(stream)))
    for index in np.indices(shape, np.uint64, sparse=True):
        state = scramble(state + (index + 1) * 0x9E3779B9)
    return (state >> 8) / 2**24
