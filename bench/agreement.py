"""Whether two contenders computed the same. Every error is relative to the result's own size."""

import numpy as np

from tensors import FLOATS, Array, Tensors

# Wider than against f64, since both sides have errors.
TOLERANCES = {"f32": 1e-4, "f16": 5e-3, "bf16": 3e-2}
# Leaving out a dropout of 0.1 would change a norm by 5%.
NORM_TOLERANCE = 2e-2
# A bias of the keys shifts a row of scores evenly, so the terms of its gradient cancel. The
# gradient of the keys' weights is a sum of terms of the same size.
SCALED_LIKE = {"d_bk": "d_wk"}
LEAST_FILL = 1e29
# These gradients jump where a position is whole or a score is at the threshold, and rounding puts a
# few of millions on the other side. So their mean error counts, and not their largest.
JUMPING = {"research/cope": ("d_q", "d_k"), "research/sparsemax": ("d_q", "d_k")}
MEAN_TOLERANCE = 1e-3


def find_size(array: Array) -> float:
    """The largest value that is not a mask's fill."""
    sizes = np.abs(array.astype(np.float32, copy=False))
    return float(sizes.max(initial=np.finfo(np.float32).tiny, where=sizes < LEAST_FILL))


def find_error(got: Array, expected: Array, size: float) -> float:
    """The largest difference over `size`. A fill is its own measure."""
    got, expected = got.astype(np.float32, copy=False), expected.astype(np.float32, copy=False)
    return float((np.abs(got - expected) / np.maximum(np.abs(expected), size)).max())


def find_disagreement(
    got: Tensors, expected: Tensors, inputs: Tensors, example: str = ""
) -> str | None:
    """Says which result is off, if any is. With dropout, only norms can be compared."""
    types = {x.dtype for x in inputs.values()}
    tolerance = max(TOLERANCES[name] for name, dtype in FLOATS.items() if dtype in types)
    for name, values in got.items():
        if values.shape != expected[name].shape:
            return f"{name} has the shape {values.shape}, not {expected[name].shape}"
        if "seed" in inputs:
            error = abs(float(np.linalg.norm(values) / np.linalg.norm(expected[name])) - 1)
            limit = NORM_TOLERANCE
        elif name in JUMPING.get(example, ()):
            error = float(np.abs(values - expected[name]).mean() / np.abs(expected[name]).mean())
            limit = MEAN_TOLERANCE
        else:
            size = find_size(expected[SCALED_LIKE.get(name, name)])
            error, limit = find_error(values, expected[name], size), tolerance
        if not error <= limit:
            return f"{name} differs from attn's by {error:.1e}"
    return None
