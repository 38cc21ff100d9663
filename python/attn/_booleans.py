"""Integers and floats that a call gives for a `bool` input, in any library's arrays.

Zero is false, as it is in NumPy, PyTorch and JAX. But an additive mask holds zero where it keeps
a score, so that rule would turn it inside out. Whatever may be such a mask is refused.
"""

import functools
import sys
from typing import Any

import numpy as np

from attn._core import Error


def as_booleans(name: str, x: Any, check: bool = True) -> Any:
    """`x != 0` if `x` holds integers or floats. Anything else is left for the call to refuse."""
    if isinstance(x, int | float):
        return bool(as_booleans(name, np.asarray(x)))
    dtype = str(getattr(x, "dtype", ""))
    if "int" not in dtype and "float" not in dtype:
        return x
    nonzero = x != 0
    if check and "uint" not in dtype:
        doubtful = (x < 0 if "int" in dtype else nonzero & (x != 1)).any()
        if "float" in dtype and x.ndim > 0 and 0 not in x.shape:
            # Such is the additive mask of a batch with no padding.
            doubtful = doubtful | ~nonzero.any()
        jax = sys.modules.get("jax")
        if jax and isinstance(doubtful, jax.core.Tracer):
            jax.debug.callback(functools.partial(_refuse, name), doubtful)
        else:
            _refuse(name, doubtful)
    return np.asarray(nonzero) if isinstance(nonzero, np.generic) else nonzero


def _refuse(name: str, doubtful: Any) -> None:
    if doubtful:
        raise Error(
            f"{name} is declared bool, but its numbers may be an additive mask, in which 0 means "
            f"true; pass `{name} == 0` if they are, and `{name} != 0` if 0 means false"
        )
