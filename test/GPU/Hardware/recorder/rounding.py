"""How the tensor cores narrow f32 inputs to tf32, and how they round a sum of products."""

from collections.abc import Iterator

import numpy as np

from . import mma_sync
from .device import Array, Gpu
from .discovery import Multiplier, discover
from .encoding import ELEMENT_BYTES, Case, depth, to_bits
from .wgmma import Wgmma

SUMS = 48
# Either side of a tie, with even and odd last bits and both signs; then the ends of the range.
TF32_INPUTS = [
    base | low
    for base in (0x3F800000, 0x3F802000, 0xBF800000, 0xBFFFE000)
    for low in (0, 1, 0x0FFF, 0x1000, 0x1001, 0x1FFF)
] + [0x00001FFF, 0x00003000, 0x007FFFFF, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000]

CONVERT = """
KERNEL convert(u32 *bits) {
  u32 &mine = bits[threadIdx.x];
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(mine) : "f"(__uint_as_float(mine)));
}"""


def source() -> str:
    return mma_sync.source() + "".join(Wgmma(each, 8).kernel() for each in ELEMENT_BYTES) + CONVERT


def multipliers(gpu: Gpu, element: str) -> dict[str, Multiplier]:
    return {
        "mma_sync": mma_sync.multiplier(gpu, element),
        "wgmma": Wgmma(element, 8).multiplier(gpu),
    }


def dot(multiply: Multiplier, a: Array, b: Array, c: Array) -> list[int]:
    """Gives the bits of a·b + c for each trial, with a in every row and b in every column."""
    found = discover(multiply)
    d = multiply(a[:, found["a"].column], b[:, found["b"].row], c[:, None])
    return [int(bits) for bits in d[:, 0].view(np.uint32)]


def record_narrowing(gpu: Gpu) -> Iterator[Case]:
    bits = np.zeros((len(TF32_INPUTS), depth("tf32")), np.uint32)
    bits[:, 0] = TF32_INPUTS
    values, zeros = bits.view(np.float32), np.zeros(len(bits))
    one = (bits != 0).astype(np.float32)
    for name, multiply in multipliers(gpu, "tf32").items():
        for operand, (a, b) in {"a": (values, one), "b": (one, values)}.items():
            output = dot(multiply, a, b, zeros)
            yield {
                "kind": "tf32",
                "by": f"{name}.{operand}",
                "input": TF32_INPUTS,
                "output": output,
            }
    converted = np.array(TF32_INPUTS, np.uint32)
    gpu.launch("convert", 1, len(converted), converted)
    yield {"kind": "tf32", "by": "cvt.rna", "input": TF32_INPUTS, "output": converted.tolist()}


def record_sums(gpu: Gpu) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for element in ELEMENT_BYTES:
        # Eight significant bits at these scales are exact in all three types.
        shape = (2, SUMS, depth(element))
        signed = random.integers(128, 256, shape) * random.choice((-1, 1), shape)
        a, b = signed * np.exp2(random.integers(-15, -3, shape))
        c = (random.normal(size=SUMS) * np.exp2(random.integers(-6, 9, SUMS))).astype(np.float32)
        yield {
            "kind": "sum",
            "type": element,
            "a": to_bits(a, element).tolist(),
            "b": to_bits(b, element).tolist(),
            "c": c.view(np.uint32).tolist(),
            **{name: dot(each, a, b, c) for name, each in multipliers(gpu, element).items()},
        }


def record(gpu: Gpu) -> Iterator[Case]:
    yield from record_narrowing(gpu)
    yield from record_sums(gpu)
