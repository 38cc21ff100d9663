"""Calls on JAX's arrays: a custom call in XLA's program, with its own gradient."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from attn import _core
from attn._kernel import DTYPES, NUMPY, Arrays, Kernel, find_kernel

jax.ffi.register_ffi_target("attn", _core.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target("attn", _core.xla_handler(True), platform="CUDA")


def call(kernel: Kernel, inputs: Arrays, given: Arrays) -> Sequence[jax.Array]:
    if any(target is not None for target in given):
        raise TypeError("JAX's arrays cannot be written; donate an input to update it in place")
    results: Sequence[jax.Array] = _jitted(kernel._key, inputs)
    return results


def explain(kernel: Kernel, inputs: Arrays) -> str:
    return kernel._native.explain(NUMPY, tuple(np.asarray(value) for value in inputs))


def _run(kernel: Kernel, inputs: Sequence[jax.Array]) -> list[jax.Array]:
    for name, x in zip(kernel.input_names, inputs, strict=True):
        if x.dtype not in DTYPES:
            raise _core.Error(f"{name} has the type {x.dtype}, which attn does not support")
    described = kernel._native.describe([(DTYPES.index(x.dtype), x.shape) for x in inputs])
    # A digest, so that JAX's own cache of programs stays right in another process.
    name = hashlib.sha256(kernel._key.encode()).hexdigest()
    _core.publish_to_xla(name, kernel._native)
    # The kernel's i64 results are narrowed afterwards if JAX is set to 32 bits.
    with jax.enable_x64(True):
        results = jax.ffi.ffi_call(
            "attn",
            [jax.ShapeDtypeStruct(shape, DTYPES[dtype]) for dtype, shape in described],
            vmap_method="sequential",
            input_output_aliases=kernel._updates,
        )(*inputs, kernel=name)
    return [
        jax.lax.convert_element_type(x, jax.dtypes.canonicalize_dtype(x.dtype)) for x in results
    ]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _differentiable(key: str, inputs: Arrays) -> list[jax.Array]:
    return _run(find_kernel(key), inputs)


_jitted = jax.jit(_differentiable, static_argnums=0)


@functools.partial(
    jax.tree_util.register_dataclass, data_fields=["inputs", "residuals"], meta_fields=["wrt"]
)
@dataclasses.dataclass
class _Saved:
    inputs: Arrays
    residuals: list[jax.Array]
    wrt: tuple[int, ...]


def _forward(key: str, primals: Arrays) -> tuple[list[jax.Array], _Saved]:
    kernel = find_kernel(key)
    inputs = tuple(each.value for each in primals)
    wrt = tuple(
        i
        for i, each in enumerate(primals)
        if each.perturbed and jnp.issubdtype(each.value.dtype, jnp.floating)
    )
    if not wrt or not kernel._float_results:
        return _differentiable(key, inputs), _Saved(inputs, [], ())
    results = _differentiable(kernel._training_pair(wrt)[0]._key, inputs)
    count = len(kernel.result_names)
    return results[:count], _Saved(inputs, results[count:], wrt)


def _backward(key: str, saved: _Saved, d_results: Sequence[Any]) -> tuple[Arrays]:
    kernel = find_kernel(key)
    gradients = {}
    if saved.wrt:
        seeds = [d_results[i] for i in kernel._float_results]
        seeds = [jnp.zeros(x.shape, x.dtype) if isinstance(x, SymbolicZero) else x for x in seeds]
        backward = kernel._training_pair(saved.wrt)[1]
        found = _differentiable(backward._key, (*saved.inputs, *saved.residuals, *seeds))
        gradients = dict(zip(saved.wrt, found, strict=True))
    return (tuple(gradients.get(i) for i in range(len(saved.inputs))),)


_differentiable.defvjp(_forward, _backward, symbolic_zeros=True)
