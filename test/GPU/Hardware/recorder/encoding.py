"""Encodes numbers for the tensor cores, and tables for the recordings."""

import numpy as np

from .device import Array

Case = dict[str, object]

ELEMENT_BYTES = {"f16": 2, "bf16": 2, "tf32": 4}


def depth(element: str) -> int:
    """Gives the K of one tensor-core instruction."""
    return 32 // ELEMENT_BYTES[element]


def to_bits(values: Array, element: str) -> Array:
    """Encodes values as `element`. tf32 keeps all the bits of an f32."""
    if element == "f16":
        return values.astype(np.float16, order="C").view(np.uint16)
    bits = values.astype(np.float32, order="C").view(np.uint32)
    return bits if element == "tf32" else (bits >> 16).astype(np.uint16)


def pack(table: Array) -> dict[str, object]:
    """Stores any integer matrix without loss: table[i][j] = first[i] + steps[use[i]][j]."""
    table = table.astype(np.int64)
    steps, use = np.unique(table - table[:, :1], axis=0, return_inverse=True)
    return {"first": table[:, 0].tolist(), "use": use.ravel().tolist(), "steps": steps.tolist()}
