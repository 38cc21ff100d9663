"""What cp.async writes when its source is shorter than the copy."""

from collections.abc import Iterator

import numpy as np

from .device import Gpu
from .encoding import Case

FORMS = (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16))
WINDOW_BYTES = 20


def kernel(cache: str, size: int) -> str:
    return f"""
KERNEL copy_{cache}_{size}(const u8 *source, u32 source_size, u8 *window) {{
  u8 *shared = shared_memory<u8>();
  block_copy(shared, window, {WINDOW_BYTES});
  asm volatile("cp.async.{cache}.shared.global [%0], [%1], {size}, %2; cp.async.wait_all;"
               :: "r"(address_of(shared)), "l"(source), "r"(source_size) : "memory");
  block_copy(window, shared, {WINDOW_BYTES});
}}"""


def source() -> str:
    return "".join(kernel(*form) for form in FORMS)


def record(gpu: Gpu) -> Iterator[Case]:
    numbered = np.arange(1, WINDOW_BYTES + 1, dtype=np.uint8)
    for cache, size in FORMS:
        windows = np.full((size + 1, WINDOW_BYTES), 255, np.uint8)
        for source_size, window in enumerate(windows):
            gpu.launch(f"copy_{cache}_{size}", 1, 1, numbered, source_size, window)
        yield {"cache": cache, "size": size, "destination": windows.tolist()}
