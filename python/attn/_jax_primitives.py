"""A kernel as a primitive of JAX, with a rule for each transform.

`jax.custom_vjp` would allow no forward mode, and `jax.custom_jvp` no backward kernel. So the
derivative of a call is a second primitive, which is linear in the tangents. Evaluating it runs the
tangent kernel. Transposing it, as reverse mode does, runs the training pair's backward kernel:

    results, residuals = attn_call[forward](inputs)
    t_results = attn_derivative[kernel, wrt](inputs, residuals, t_inputs)
    d_inputs = attn_call[backward](inputs, residuals, d_results)    # its transpose
"""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from attn import _core
from attn import _jax_sharding as sharding
from attn._kernel import DTYPES, Arrays, Kernel

jax.ffi.register_ffi_target("attn", _core.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target("attn", _core.xla_handler(True), platform="CUDA")

# The operands of both must have been through `sharding.unify`.
call_p = Primitive("attn_call")
derivative_p = Primitive("attn_derivative")
Positions = tuple[int, ...]


def _describe(kernel: Kernel, inputs: Arrays) -> list[jax.ShapeDtypeStruct]:
    for name, x in zip(kernel.input_names, inputs, strict=True):
        if x.dtype not in DTYPES:
            raise _core.Error(f"{name} has the type {x.dtype}, which attn does not support")
    results = kernel._native.describe([(DTYPES.index(x.dtype), x.shape) for x in inputs])
    return [jax.ShapeDtypeStruct(tuple(shape), DTYPES[dtype]) for dtype, shape in results]


def _call_types(*inputs: Any, kernel: Kernel) -> list[Any]:
    return [sharding.make_type(x.shape, x.dtype, beside=inputs) for x in _describe(kernel, inputs)]


def _run_call(*inputs: jax.Array, kernel: Kernel) -> list[jax.Array]:
    # A digest, so that JAX's own cache of programs stays right in another process.
    name = hashlib.sha256(kernel._key.encode()).hexdigest()
    _core.publish_to_xla(name, kernel._native)
    # A kernel writes its i64 results as such, even if JAX is set to 32 bits.
    with jax.enable_x64(True):
        results: list[jax.Array] = jax.ffi.ffi_call(
            "attn", _describe(kernel, inputs), input_output_aliases=kernel._updates
        )(*inputs, kernel=name)
    return results


def _run_forward(inputs: Sequence[Any], kernel: Kernel, wrt: Positions) -> tuple[Any, Any]:
    """The results and the residuals."""
    outputs = call_p.bind(*inputs, kernel=kernel._training_pair(wrt)[0])
    return outputs[: len(kernel.result_names)], outputs[len(kernel.result_names) :]


def _run_backward(
    saved: Sequence[Any], d_results: Sequence[Any], kernel: Kernel, wrt: Positions
) -> Any:
    operands = sharding.unify([*saved, *map(ad.instantiate_zeros, d_results)])
    return call_p.bind(*operands, kernel=kernel._training_pair(wrt)[1])


def _differentiate_call(inputs: Arrays, tangents: Arrays, *, kernel: Kernel) -> tuple[Any, Any]:
    wrt = tuple(i for i, x in enumerate(tangents) if _is_nonzero(x))
    found = {}
    if wrt and kernel._float_results:
        results, residuals = _run_forward(inputs, kernel, wrt)
        operands = sharding.unify([*inputs, *residuals, *(tangents[i] for i in wrt)])
        t_results = derivative_p.bind(*operands, kernel=kernel, wrt=wrt)
        found = dict(zip(kernel._float_results, t_results, strict=True))
    else:
        results = call_p.bind(*inputs, kernel=kernel)
    return results, [found.get(i, _zero_tangent(x)) for i, x in enumerate(results)]


def _transpose_call(d_results: Arrays, *inputs: Any, kernel: Kernel) -> list[Any]:
    """For `jax.linear_transpose`, whose caller vouches that the call is linear in the undefined
    inputs, as attention is in its values. The gradient is then the same anywhere, so also at 0."""
    wrt = tuple(i for i, x in enumerate(inputs) if ad.is_undefined_primal(x))
    zeros = [ad.zeros_like_aval(x.aval) if i in wrt else x for i, x in enumerate(inputs)]
    residuals = _run_forward(zeros, kernel, wrt)[1]
    seeds = [d_results[i] for i in kernel._float_results]
    gradients = dict(zip(wrt, _run_backward([*zeros, *residuals], seeds, kernel, wrt), strict=True))
    return [gradients.get(i) for i in range(len(inputs))]


def _derivative_types(*operands: Any, kernel: Kernel, wrt: Positions) -> list[Any]:
    results = _call_types(*operands[: len(kernel.input_names)], kernel=kernel)
    return [results[i] for i in kernel._float_results]


def _find_tangent_call(operands: Arrays, kernel: Kernel, wrt: Positions) -> tuple[Kernel, Arrays]:
    """The tangent kernel and its inputs. It has no use for the residuals."""
    tangent = kernel.tangent([kernel.input_names[i] for i in wrt])
    return tangent, (*operands[: len(kernel.input_names)], *operands[-len(wrt) :])


def _run_derivative(*operands: jax.Array, kernel: Kernel, wrt: Positions) -> Sequence[jax.Array]:
    tangent, inputs = _find_tangent_call(operands, kernel, wrt)
    results: Sequence[jax.Array] = call_p.bind(*inputs, kernel=tangent)
    return results[len(kernel.result_names) :]


def _differentiate_derivative(
    operands: Arrays, tangents: Arrays, *, kernel: Kernel, wrt: Positions
) -> tuple[Any, Any]:
    tangent, inputs = _find_tangent_call(operands, kernel, wrt)
    _, t_inputs = _find_tangent_call(tangents, kernel, wrt)
    results, t_results = _differentiate_call(inputs, t_inputs, kernel=tangent)
    count = len(kernel.result_names)
    return results[count:], t_results[count:]


def _transpose_derivative(
    d_results: Arrays, *operands: Any, kernel: Kernel, wrt: Positions
) -> list[Any]:
    saved, tangents = operands[: -len(wrt)], operands[-len(wrt) :]
    pairs = zip(tangents, _run_backward(saved, d_results, kernel, wrt), strict=True)
    return [None] * len(saved) + [d if ad.is_undefined_primal(t) else None for t, d in pairs]


def _is_nonzero(tangent: Any) -> bool:
    return not isinstance(tangent, ad.Zero) and jnp.issubdtype(tangent.dtype, jnp.floating)


def _zero_tangent(x: jax.Array) -> ad.Zero:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def _batch(
    primitive: Primitive, operands: Arrays, axes: Sequence[int | None], **parameters: Any
) -> tuple[list[jax.Array], list[int]]:
    """Makes one call for each element, in a loop."""
    mapped = {i: axis for i, axis in enumerate(axes) if axis is not None}
    # On an explicit mesh, the results must be split along the new axis as the operands are.
    split = next(sharding.get_spec(operands[i])[axis] for i, axis in mapped.items())
    whole = sharding.unify(operands)

    def call_one(elements: dict[int, jax.Array]) -> Any:
        return primitive.bind(*(elements.get(i, x) for i, x in enumerate(whole)), **parameters)

    stacks = {i: jnp.moveaxis(whole[i], axis, 0) for i, axis in mapped.items()}
    results = [sharding.reshard(x, (split,)) for x in jax.lax.map(call_one, stacks)]
    return results, [0] * len(results)


def _define(primitive: Primitive, types: Any, run: Any, differentiate: Any, transpose: Any) -> None:
    primitive.multiple_results = True
    primitive.def_abstract_eval(types)
    primitive.def_impl(run)
    mlir.register_lowering(primitive, mlir.lower_fun(run, multiple_results=True))
    ad.primitive_jvps[primitive] = differentiate
    ad.primitive_transposes[primitive] = transpose
    batching.primitive_batchers[primitive] = functools.partial(_batch, primitive)


_define(call_p, _call_types, _run_call, _differentiate_call, _transpose_call)
_define(
    derivative_p,
    _derivative_types,
    _run_derivative,
    _differentiate_derivative,
    _transpose_derivative,
)
