"""Runs one wgmma on given registers, shared memory and descriptors, for the probes that need it."""

from dataclasses import dataclass

import numpy as np

from .device import Array, Gpu, bindings, placeholders
from .discovery import Multiplier
from .encoding import depth

THREADS = 128
A_BYTES = 64 * 32


@dataclass(frozen=True)
class Descriptor:
    """The fields of a matrix descriptor, in bytes. `start` counts from a multiple of 1024."""

    start: int
    lbo: int = 128
    sbo: int = 256
    swizzle: int = 0
    base_offset: int = 0

    def bits(self) -> int:
        mode = (0, 128, 64, 32).index(self.swizzle)
        offsets = self.start >> 4 | self.lbo >> 4 << 16 | self.sbo >> 4 << 32
        return offsets | self.base_offset << 49 | mode << 62


@dataclass(frozen=True)
class Wgmma:
    element: str
    n: int
    a_in_registers: bool = False
    a_transposed: bool = False
    b_transposed: bool = False

    @property
    def name(self) -> str:
        flags = (self.a_in_registers, self.a_transposed, self.b_transposed)
        return f"wgmma_{self.element}_{self.n}_" + "".join(str(int(flag)) for flag in flags)

    def kernel(self) -> str:
        count, element = self.n // 2, self.element
        a = placeholders(count, 4) if self.a_in_registers else f"%{count + 4}"
        options = [1, 1, 1]  # Add to D, and negate neither A nor B.
        if element != "tf32":
            options += [] if self.a_in_registers else [self.a_transposed]
            options += [self.b_transposed]
        return f"""
KERNEL {self.name}(const u32 *all_a, const u32 *images, u32 words, u64 a_bits, u64 b_bits,
                   float *all_d) {{
  u32 *shared = shared_memory<u32>(), a[4], base = address_of(shared) >> 4;
  block_copy(shared, images + blockIdx.x * words, words);
  float d[{count}], *mine = all_d + blockIdx.x * {count * THREADS} + threadIdx.x;
  for (int r = 0; r < 4; ++r) a[r] = all_a[(blockIdx.x * 4 + r) * {THREADS} + threadIdx.x];
#pragma unroll
  for (int r = 0; r < {count}; ++r) d[r] = mine[r * {THREADS}];
  asm volatile("wgmma.fence.sync.aligned;"
               "wgmma.mma_async.sync.aligned.m64n{self.n}k{depth(element)}.f32.{element}.{element}"
               " {placeholders(0, count)}, {a}, %{count + 5},"
               " {", ".join(str(int(option)) for option in options)};"
               "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : {bindings("+f", "d", count)}
               : {bindings("r", "a", 4)}, "l"(a_bits + base), "l"(b_bits + base) : "memory");
#pragma unroll
  for (int r = 0; r < {count}; ++r) mine[r * {THREADS}] = d[r];
}}"""

    def run(
        self, gpu: Gpu, registers: Array, images: Array, a: Descriptor, b: Descriptor, d: Array
    ) -> Array:
        """Takes one row of A registers, shared memory and accumulators for each trial."""
        words, bits = images[0].nbytes // 4, (np.uint64(a.bits()), np.uint64(b.bits()))
        gpu.launch(self.name, len(d), THREADS, registers, images, words, *bits, d)
        return d

    def multiplier(self, gpu: Gpu) -> Multiplier:
        """Lays A, then B, in shared memory without gaps or swizzle, slots in address order."""

        def run(a: Array, b: Array, d: Array) -> Array:
            images = np.hstack([np.zeros_like(a) if self.a_in_registers else a, b])
            return self.run(gpu, a, images, Descriptor(0), Descriptor(A_BYTES), d)

        k = depth(self.element)
        return Multiplier(self.element, 64 * k, self.n * k, 64 * self.n, run)
