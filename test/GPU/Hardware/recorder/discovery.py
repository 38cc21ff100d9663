"""Finds the matrix position of every operand slot of an instruction that computes D = A·B + C.

A slot is one element of a register or of shared memory. Nothing here assumes a layout.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .device import Array
from .encoding import pack, to_bits


@dataclass(frozen=True)
class Multiplier:
    """`run` maps the slots of A, B and C, one row per trial, to those of D.

    Slots in registers are ordered by register, then thread, then element.
    """

    element: str
    a_slots: int
    b_slots: int
    d_slots: int
    run: Callable[[Array, Array, Array], Array]

    def __call__(self, a: Array | float, b: Array | float, c: Array | float = 0) -> Array:
        trials = max(len(np.atleast_2d(operand)) for operand in (a, b, c))
        return self.run(
            to_bits(np.broadcast_to(a, (trials, self.a_slots)), self.element),
            to_bits(np.broadcast_to(b, (trials, self.b_slots)), self.element),
            np.broadcast_to(c, (trials, self.d_slots)).astype(np.float32, order="C"),
        )


@dataclass(frozen=True)
class Positions:
    """The row and column of each slot of one matrix."""

    row: Array
    column: Array

    def tables(self, threads: int, per_register: int) -> dict[str, object]:
        def by_thread(slots: Array) -> Array:
            return slots.reshape(-1, threads, per_register).swapaxes(0, 1).reshape(threads, -1)

        return {"row": pack(by_thread(self.row)), "column": pack(by_thread(self.column))}


def group(reached: Array) -> tuple[Array, Array]:
    """Numbers, in order of appearance, the sets of D slots that one-hot inputs reach."""
    numbers: dict[bytes, int] = {}
    of_input = np.array([numbers.setdefault(slots.tobytes(), len(numbers)) for slots in reached])
    of_result = of_input[reached.argmax(axis=0)]
    if not np.array_equal(reached, of_input[:, None] == of_result):
        raise RuntimeError("the inputs do not divide the result into disjoint lines")
    return of_input, of_result


def locate_a(multiply: Multiplier, b: Positions, d: Positions) -> Positions:
    """Sends each slot of A through a B whose entries are their own k + 1."""
    products = multiply(np.eye(multiply.a_slots), b.row + 1)
    return Positions(d.row[products.argmax(axis=1)], products.max(axis=1).astype(int) - 1)


def discover(multiply: Multiplier) -> dict[str, Positions]:
    """Numbers rows and k by their first slot in A, and columns by their first slot in B."""
    each_b = np.eye(multiply.b_slots, dtype=np.float32)
    a_row, d_row = group(multiply(np.eye(multiply.a_slots), 1) != 0)
    b_column, d_column = group(multiply(1, each_b) != 0)
    numbered_first_row = np.cumsum(a_row == 0) * (a_row == 0)
    b = Positions(multiply(numbered_first_row, each_b).max(axis=1).astype(int) - 1, b_column)
    d = Positions(d_row, d_column)
    d_slot_of_c = np.argsort(multiply(0, 0, np.arange(multiply.d_slots))[0])
    c = Positions(d_row[d_slot_of_c], d_column[d_slot_of_c])
    return {"a": locate_a(multiply, b, d), "b": b, "c": c, "d": d}
