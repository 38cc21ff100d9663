"""Which shared-memory element ldmatrix and stmatrix pair with each half of a register."""

import itertools
from collections.abc import Iterator

import numpy as np

from .device import Gpu, bindings, placeholders
from .encoding import Case, pack

FORMS = list(itertools.product(("ldmatrix", "stmatrix"), (1, 2, 4), (False, True)))
ROWS = 64
UNWRITTEN = 0xFFFF


def kernel(instruction: str, count: int, transposed: bool) -> str:
    registers, address = placeholders(0, count), f"[%{count}]"
    operands = f"{registers}, {address}" if instruction == "ldmatrix" else f"{address}, {registers}"
    suffix = ".trans" if transposed else ""
    return f"""
KERNEL {instruction}_{count}_{transposed}(const u32 *rows, u16 *memory, u32 *registers) {{
  u16 *shared = shared_memory<u16>();
  u32 *mine = registers + threadIdx.x * {count};
  block_copy(shared, memory, {ROWS * 8});
  asm volatile("{instruction}.sync.aligned.m8n8.x{count}{suffix}.shared.b16 {operands};"
               : {bindings("+r", "mine", count)}
               : "r"(address_of(shared + 8 * rows[threadIdx.x])) : "memory");
  block_copy(memory, shared, {ROWS * 8});
}}"""


def source() -> str:
    return "".join(kernel(*form) for form in FORMS)


def record(gpu: Gpu) -> Iterator[Case]:
    # Scattered rows, so that an element's place tells which lane supplied its address.
    rows = (np.arange(32, dtype=np.uint32) * 37 + 11) % ROWS
    lane_of_row = np.full(ROWS, -1)
    lane_of_row[rows] = np.arange(32)
    for instruction, count, transposed in FORMS:
        name, halves = f"{instruction}_{count}_{transposed}", 64 * count
        if instruction == "ldmatrix":
            place = np.full(halves, UNWRITTEN, np.uint16)
            gpu.launch(name, 1, 32, rows, np.arange(ROWS * 8, dtype=np.uint16), place)
        else:
            memory = np.full(ROWS * 8, UNWRITTEN, np.uint16)
            gpu.launch(name, 1, 32, rows, memory, np.arange(halves, dtype=np.uint16))
            if not np.array_equal(np.sort(memory[memory != UNWRITTEN]), np.arange(halves)):
                raise RuntimeError(f"{name} did not store each element exactly once")
            place = np.argsort(memory)[:halves].astype(np.uint16)
        yield {
            "instruction": instruction,
            "matrices": count,
            "transposed": transposed,
            "address_lane": pack(lane_of_row[place // 8].reshape(32, -1)),
            "element": pack((place % 8).reshape(32, -1)),
        }
