"""JAX's default random numbers, written in the DSL so that a kernel need not store them.

They come from Threefry-2x32 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), which
encrypts each element's position. A 32-bit word lives in the low half of one of the DSL's 64-bit
integers. The high half is garbage, and is cleared only before a right shift would bring it down.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from attn._values import Value, where

_WORD = 0xFFFFFFFF
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA


class Generator(NamedTuple):
    """The settings that decide what `jax.random.bernoulli` draws from a Threefry key."""

    is_partitionable: bool
    is_double: bool


def find_generator(key: jax.Array, probability: Any) -> Generator | None:
    """None if `draw` cannot repeat `jax.random.bernoulli` for these."""
    dtype = jnp.result_type(probability)
    if jax.random.key_impl(key) != "threefry2x32" or dtype not in (np.float32, np.float64):
        return None
    return Generator(jax.config.jax_threefry_partitionable, dtype == np.float64)


def find_threshold(probability: Any) -> jax.Array:
    """JAX fills a float's mantissa with random bits. The draw is true if they are below this."""
    probability = jnp.asarray(probability)
    return jnp.ceil(probability * 2.0 ** jnp.finfo(probability.dtype).nmant).astype(int)


def draw(generator: Generator, key: Value, threshold: Value, index: Value, size: Value) -> Value:
    """The elements at the row-major positions `index` of `size` Bernoulli draws."""
    if generator.is_partitionable:
        first, second = _threefry(key, index >> 32, index)
        single = first ^ second
    elif generator.is_double:
        first, second = _threefry(key, index, index + size)
    else:
        # One block serves two elements, half the array apart. An odd array is padded with a 0.
        half = (size + 1) >> 1
        low = where(index < half, index, index - half)
        first, second = _threefry(key, low, where(low + half < size, low + half, 0))
        single = where(index < half, first, second)
    if generator.is_double:
        return ((first & _WORD) << 20 | (second & _WORD) >> 12) < threshold
    return (single & _WORD) >> 9 < threshold


def _threefry(key: Value, x: Value, y: Value) -> tuple[Value, Value]:
    schedule = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    x, y = x + schedule[0], y + schedule[1]
    for step in range(1, 6):
        for count in _ROTATIONS[(step - 1) % 2]:
            x = x + y
            y = (y << count | (y & _WORD) >> (32 - count)) ^ x
        x, y = x + schedule[step % 3], y + (schedule[(step + 1) % 3] + step)
    return x, y
