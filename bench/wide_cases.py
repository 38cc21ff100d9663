"""Random cases. Each follows from the seed and its own number alone."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cases import Case, ints, qkv
from tensors import FLOATS, Tensors

EXAMPLES = {
    "dense": 6,
    "causal": 5,
    "window": 2,
    "padded": 2,
    "document": 1,
    "alibi": 1,
    "softcap": 1,
    "masked": 1,
}
HEAD_SIZES = {16: 2, 32: 3, 40: 1, 48: 1, 64: 8, 80: 2, 96: 2, 128: 8, 192: 1, 256: 2, 512: 1}
# These keep a case to about 30 ms on two cores, also for a peer that skips nothing.
MOST_FLOPS, MOST_BYTES, MOST_SCORES = 4e9, 128 << 20, 16 << 20


class Shape(NamedTuple):
    B: int
    H: int
    G: int
    Q: int
    T: int
    D: int


class RandomCase(NamedTuple):
    number: int
    example: str
    shape: Shape
    float_type: str
    tokens_first: bool
    extras: Tensors
    """The inputs besides q, k and v."""

    def to_case(self, peers: Sequence[str]) -> Case:
        return Case(
            self.example,
            lambda: qkv(*self.shape, FLOATS[self.float_type]) | self.extras,
            tuple(peers),
            self.tokens_first,
        )


def pick(dice: random.Random, weights: dict[int, int]) -> int:
    return dice.choices(list(weights), list(weights.values()))[0]


def draw_between(dice: random.Random, low: int, high: int) -> int:
    """Each octave is as likely as another."""
    return round(math.exp(dice.uniform(math.log(low), math.log(high))))


def draw_length(dice: random.Random) -> int:
    """A power of two, whose strides collide in caches; just past a tile; or anything."""
    length = draw_between(dice, 16, 32768)
    power = 1 << round(math.log2(length))
    tile = dice.choice([16, 32, 48, 64, 96, 128])
    past_tile = max(length // tile, 1) * tile + dice.randint(1, 3)
    return dice.choice([power, power, power + 1, past_tile, length])


def draw_shape(dice: random.Random, element_bytes: int) -> Shape:
    keys = draw_length(dice)
    few, chunk = draw_between(dice, 2, 64), draw_between(dice, 64, 1024)
    queries = min(keys, dice.choices([1, few, chunk, keys], [4, 7, 2, 7])[0])
    size = pick(dice, HEAD_SIZES)
    batch = pick(dice, {1: 8, 2: 3, 3: 1, 4: 3, 8: 2, 16: 1, 32: 1})
    groups = pick(dice, {1: 3, 2: 2, 3: 1, 4: 3, 8: 4, 12: 2, 16: 1, 32: 1})
    repeats = pick(dice, {1: 10, 2: 2, 3: 1, 4: 4, 7: 1, 8: 2, 16: 1}) if groups <= 8 else 1
    # Too much work costs sequences, then heads, then queries, so that long lengths survive.
    while True:
        rows = batch * groups * repeats * queries
        elements = 2 * size * (batch * groups * keys + rows)
        if (
            rows * keys <= min(MOST_SCORES, MOST_FLOPS / (4 * size))
            and elements * element_bytes <= MOST_BYTES
        ):
            return Shape(batch, groups * repeats, groups, queries, keys, size)
        if batch > 1:
            batch //= 2
        elif groups > 1:
            groups //= 2
        elif repeats > 1:
            repeats //= 2
        elif queries > 1:
            queries //= 2
        else:
            size //= 2


def draw_extras(dice: random.Random, example: str, shape: Shape) -> Tensors:
    """Every query sees some key, since peers differ on those that see none."""
    rng = np.random.default_rng(dice.getrandbits(32))
    if example == "window":
        return {"width": ints(draw_between(dice, 8, min(shape.T, 4096)))}
    if example == "padded":
        return {"length": ints(rng.integers(1, shape.T + 1, shape.B))}
    if example == "document":
        starts = rng.random((shape.B, shape.T)) < dice.randint(1, 8) / shape.T
        return {"doc": ints(starts.cumsum(1))}
    if example == "alibi":
        return {"slope": 2 ** (-8 * np.arange(1, shape.H + 1, dtype=np.float32) / shape.H)}
    if example == "softcap":
        return {"cap": np.array(50, np.float32)}
    if example == "masked":
        block = dice.choice([1, 16, 128])
        kept = rng.random((1, 1, -(-shape.Q // block), -(-shape.T // block)), np.float32) < 0.5
        kept[..., 0] = True
        return {"mask": kept.repeat(block, 2)[:, :, : shape.Q].repeat(block, 3)[..., : shape.T]}
    return {}


def draw(seed: int, number: int) -> RandomCase:
    dice = random.Random(f"{seed} {number}")
    example = dice.choices(list(EXAMPLES), list(EXAMPLES.values()))[0]
    # Few peers have a soft cap, and fewer in 16 bits.
    float_type = "f32" if example == "softcap" else dice.choice(["f32", "f32", "bf16", "f16"])
    shape = draw_shape(dice, FLOATS[float_type].itemsize)
    tokens_first = dice.random() < 0.4
    extras = draw_extras(dice, example, shape)
    return RandomCase(number, example, shape, float_type, tokens_first, extras)
