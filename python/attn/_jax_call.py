"""Calls on JAX's arrays."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from attn import _jax_sharding as sharding
from attn._jax_primitives import call_p
from attn._kernel import NUMPY, Arrays, Kernel

# JAX does not say when a compiled program is gone, so the kernels that it may call stay for good.
# Equal kernels share an entry, and so are traced only once.
_traced: dict[str, Kernel] = {}


def call(kernel: Kernel, inputs: Arrays, given: Arrays) -> Sequence[jax.Array]:
    if any(target is not None for target in given):
        raise TypeError("JAX's arrays cannot be written; donate an input to update it in place")
    for name, x in zip(kernel.input_names, inputs, strict=True):
        if not isinstance(x, jax.Array | np.ndarray | np.generic | int | float):
            raise TypeError(f"{name} must be an array or a number, not {type(x).__name__}")
    results: Sequence[jax.Array] = _call(_traced.setdefault(kernel._key, kernel), inputs)
    return results


def explain(kernel: Kernel, inputs: Arrays) -> str:
    return kernel._native.explain(NUMPY, tuple(np.asarray(value) for value in inputs))


@functools.partial(jax.jit, static_argnums=0)
def _call(kernel: Kernel, inputs: Arrays) -> list[jax.Array]:
    arrays = [jnp.asarray(x) for x in inputs]
    for i, is_float in kernel._scalars:
        # A Python int serves as a float, also once `jax.jit` has made an array of it.
        if is_float and arrays[i].weak_type:
            arrays[i] = arrays[i] * 1.0
    results = [
        jax.lax.convert_element_type(x, jax.dtypes.canonicalize_dtype(x.dtype))
        for x in call_p.bind(*sharding.unify(arrays), kernel=kernel)
    ]
    for i, result in kernel._updates.items():
        results[result] = sharding.reshard(results[result], sharding.get_spec(arrays[i]))
    return results
