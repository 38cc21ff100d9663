"""The fragment layouts of mma.sync."""

from collections.abc import Iterator

from .device import Array, Gpu, bindings
from .discovery import Multiplier, discover
from .encoding import ELEMENT_BYTES, Case, depth


def kernel(element: str) -> str:
    return f"""
KERNEL mma_{element}(const u32 *all_a, const u32 *all_b, float *all_d) {{
  u32 a[4], b[2];
  float d[4];
  for (int r = 0; r < 4; ++r) a[r] = all_a[(blockIdx.x * 4 + r) * 32 + threadIdx.x];
  for (int r = 0; r < 2; ++r) b[r] = all_b[(blockIdx.x * 2 + r) * 32 + threadIdx.x];
  for (int r = 0; r < 4; ++r) d[r] = all_d[(blockIdx.x * 4 + r) * 32 + threadIdx.x];
  asm volatile("mma.sync.aligned.m16n8k{depth(element)}.row.col.f32.{element}.{element}.f32"
               " {{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
               : {bindings("+f", "d", 4)} : {bindings("r", "a", 4)}, {bindings("r", "b", 2)});
  for (int r = 0; r < 4; ++r) all_d[(blockIdx.x * 4 + r) * 32 + threadIdx.x] = d[r];
}}"""


def source() -> str:
    return "".join(map(kernel, ELEMENT_BYTES))


def multiplier(gpu: Gpu, element: str) -> Multiplier:
    def run(a: Array, b: Array, d: Array) -> Array:
        gpu.launch(f"mma_{element}", len(d), 32, a, b, d)
        return d

    return Multiplier(element, 16 * depth(element), 8 * depth(element), 16 * 8, run)


def record(gpu: Gpu) -> Iterator[Case]:
    for element, size in ELEMENT_BYTES.items():
        for operand, positions in discover(multiplier(gpu, element)).items():
            per_register = 4 // size if operand in "ab" else 1
            yield {"type": element, "operand": operand} | positions.tables(32, per_register)
