"""Calls on PyTorch's tensors, and the op `attn::call` that PyTorch's transforms see.

A call on ordinary tensors skips the dispatcher, which takes far longer than a small kernel. All
others go through the op. It has a rule for each transform, so they nest in any order, and also
apply to a program that was traced before.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKeySet
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.nn import Parameter

from attn import _core, _torch_batching, _torch_random, _torch_sharding, _torch_subclasses
from attn._kernel import Arrays, Kernel, find_kernel

# In the order of the C++ enum.
DTYPES = (
    *(torch.float32, torch.bfloat16, torch.float16, torch.float64),
    *(torch.bool, torch.int8, torch.uint8, torch.int32, torch.int64),
)
_CPU = torch.device("cpu")

# Every call asks these, and looking them up in torch would take as long again.
_is_compiling = torch.compiler.is_compiling
_count_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_under_torch_func = torch._C._are_functorch_transforms_active
_is_jit_tracing = torch._C._is_tracing


def _empty_on_gpu(shape: tuple[int, ...], dtype: torch.dtype, gpu: int) -> Tensor:
    return torch.empty(size=shape, dtype=dtype, device=torch.device("cuda", gpu))


def _stream(gpu: int) -> tuple[int, bool]:
    return torch._C._cuda_getCurrentRawStream(gpu), torch.cuda.is_current_stream_capturing()


# What torch.compile's own code allocates with, in a third of the time of torch.empty.
_empty = torch._C._dynamo.guards._empty_strided_cpu
_TORCH = _core.ArrayLibrary(Tensor, DTYPES, _empty, _stream, _empty_on_gpu)


def call(kernel: Kernel, inputs: Arrays, given: Arrays) -> Sequence[Tensor]:
    if given:
        return _call_into(kernel, inputs, given)
    wrt = _find_plain_wrt(inputs)
    if wrt is not None:
        try:
            return _record((kernel, wrt, _run, False), *inputs) if wrt else _run(kernel, inputs)
        except (RuntimeError, TypeError):
            # An input with no memory to read fails by itself, so no call pays to look for one.
            if all(map(_is_readable, inputs)):
                raise
    return _dispatch(kernel._key, inputs)


def _call_into(kernel: Kernel, inputs: Arrays, given: Arrays) -> Sequence[Tensor]:
    targets = [target for target in given if target is not None]
    if _find_plain_wrt(inputs + given) == []:
        try:
            results = _run(kernel, inputs, given)
            torch.autograd.graph.increment_version(targets)
            return results
        except (RuntimeError, TypeError):
            if all(map(_is_readable, [*inputs, *targets])):
                raise
    if torch.is_grad_enabled():
        # The backward pass reads the inputs as they were.
        inputs = tuple(x.clone() if any(x is target for target in given) else x for x in inputs)
    results = _dispatch(kernel._key, inputs)
    for i, target in enumerate(given):
        if target is not None:
            if (target.shape, target.dtype) != (results[i].shape, results[i].dtype):
                raise _core.Error(
                    f"the result {kernel.result_names[i]} must be {results[i].dtype} "
                    f"of shape {list(results[i].shape)}"
                )
            results[i] = target.copy_(results[i])
    return results


def call_by_key(key: str, inputs: Arrays) -> Tensor:
    """The first result. A key, unlike a kernel, can be made while torch.compile traces."""
    return (_dispatch(key, inputs) if _is_compiling() else call(find_kernel(key), inputs, ()))[0]


def explain(kernel: Kernel, inputs: Arrays) -> str:
    kernel._check_values(inputs)
    return kernel._native.explain(_TORCH, _with_booleans(kernel, inputs))


def is_constant(x: Tensor) -> bool:
    """Whether nothing records or transforms `x`, so that its value is all there is to it."""
    return _find_plain_wrt((x,)) == []


def _find_plain_wrt(values: Arrays) -> list[int] | None:
    """The positions that autograd follows, or None if the call needs the dispatcher."""
    if (
        _is_compiling()
        or _count_dispatch_modes()
        or _is_under_torch_func()
        or _is_jit_tracing()
        or forward_ad._current_level >= 0
    ):
        return None
    is_learned = False
    for value in values:
        kind = type(value)
        if kind is Tensor or kind is Parameter:
            # These have an address, but their value is not what lies there.
            if value.is_neg() or value._is_zerotensor():
                return None
            if value.requires_grad:
                is_learned = True
        elif kind is not float and isinstance(value, Tensor):
            return None
    if not (is_learned and torch.is_grad_enabled()):
        return []
    return [i for i, value in enumerate(values) if getattr(value, "requires_grad", False)]


def _is_readable(x: Any) -> bool:
    """False for None, and for tensors that are sparse, batched, nested or only a shape."""
    if isinstance(x, Tensor):
        return torch._C._has_storage(x) and not (x.is_meta or x.is_nested)
    return x is not None


def _run(kernel: Kernel, inputs: Arrays, given: Arrays = ()) -> list[Tensor]:
    if kernel._booleans:
        inputs = _with_booleans(kernel, inputs)
    return kernel._native.call(_TORCH, inputs, given)


def _with_booleans(kernel: Kernel, inputs: Arrays) -> Arrays:
    for i in kernel._booleans:
        x = inputs[i]
        if getattr(x, "dtype", None) is not torch.bool:
            # The values cannot be read while a CUDA graph is captured.
            is_hidden = getattr(x, "is_cuda", False) and torch.cuda.is_current_stream_capturing()
            inputs = kernel._replace_with_booleans(inputs, i, check=not is_hidden)
    return inputs


def _dispatch(key: str, inputs: Arrays) -> list[Tensor]:
    tensors = [_as_tensor(key, i, inputs) for i in range(len(inputs))]
    if any(_torch_subclasses.is_distributed(x) for x in tensors):
        return _torch_sharding.run_replicated(lambda *local: _dispatch(key, local), tensors)
    results: list[Tensor] = torch.ops.attn.call(key, [], tensors)
    return results


def _as_tensor(key: str, i: int, inputs: Arrays) -> Tensor:
    """The input at `i`, as a tensor that the op takes."""
    value = inputs[i]
    if isinstance(value, (bool, torch.SymBool)):
        return torch.scalar_tensor(value, dtype=torch.bool, device=_CPU)
    if isinstance(value, (int, torch.SymInt)):
        return torch.scalar_tensor(value, dtype=torch.int64, device=_CPU)
    if isinstance(value, (float, torch.SymFloat)):
        is_double = any(isinstance(x, Tensor) and x.dtype is torch.float64 for x in inputs)
        dtype = torch.float64 if is_double else torch.float32
        return torch.scalar_tensor(value, dtype=dtype, device=_CPU)
    if _torch_subclasses.is_causal_bias(value):
        devices = [x.device for x in inputs if isinstance(x, Tensor) and x.device != _CPU]
        keep = _torch_subclasses.materialize(value, devices[0] if devices else _CPU)
        return torch.where(keep, 0.0, -torch.inf) if _takes_floats(key, i) else keep
    if isinstance(value, Tensor) and not value.is_nested:
        return value if value.layout == torch.strided else value.to_dense()
    kernel = find_kernel(key)
    kernel._check_values(inputs)
    name = kernel.input_names[i]
    if isinstance(value, Tensor):
        raise _core.Error(f"{name} is a nested tensor; pad it, or see examples/document.mlir")
    raise TypeError(f"{name} must be a torch.Tensor or a number, not {type(value).__name__}")


def _takes_floats(key: str, i: int) -> bool:
    return i in find_kernel(key)._float_inputs


# As torch.compiler.assume_constant_result would, which takes seconds to import the compiler.
_takes_floats._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _choose(kernel: Kernel, wrt: Sequence[int]) -> Kernel:
    return kernel._training_pair(wrt)[0] if wrt and kernel._float_results else kernel


# The kernel, the positions that autograd follows, what runs a kernel, and whether the residuals
# are returned too.
_Plan = tuple[Kernel, list[int], Callable[[Kernel, Arrays], Sequence[Tensor]], bool]


class _RecordedAtOneLevel(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """A call's derivatives. Under torch.func the dispatcher applies it once for each transform,
    as it does the formulas of PyTorch's own ops."""

    @staticmethod
    def forward(ctx: Any, plan: _Plan, *inputs: Any) -> tuple[Tensor, ...]:
        kernel, wrt, run, returns_residuals = plan
        if kernel._booleans:
            # Floats that stand for booleans have no gradient.
            wrt = [i for i in wrt if i not in kernel._booleans]
        output = run(_choose(kernel, wrt), inputs)
        count = len(kernel.result_names)
        results, residuals = output[:count], output[count:]

        ctx.kernel, ctx.wrt = kernel, wrt
        ctx.results = [(x.shape, x.dtype, x.device) for x in results]
        ctx.numbers, tensors = {}, list(inputs)
        for i, x in enumerate(inputs):
            if not isinstance(x, Tensor):
                ctx.numbers[i], tensors[i] = x, None
        ctx.save_for_backward(*tensors, *residuals)
        ctx.set_materialize_grads(False)
        if run is not _run:
            # Only a call through the dispatcher can have tangents.
            ctx.save_for_forward(*tensors)
            ctx.output_count = len(output) if returns_residuals else count
        if not returns_residuals:
            return tuple(results)
        ctx.mark_non_differentiable(*residuals)
        return tuple(output)

    @staticmethod
    def backward(ctx: Any, *d_results: Tensor | None) -> tuple[Tensor | None, ...]:
        kernel: Kernel = ctx.kernel
        count = len(kernel.input_names)
        saved = [ctx.numbers.get(i, x) for i, x in enumerate(ctx.saved_tensors)]
        seeds = [_as_seed(d_results[i], *ctx.results[i]) for i in kernel._float_results]
        wanted = [i for i in kernel._float_inputs if ctx.needs_input_grad[1 + i]]
        if not wanted or not seeds:
            return (None,) * (1 + count)
        if torch.is_grad_enabled() or wanted != ctx.wrt:
            # Higher derivatives cannot follow the residuals back to the inputs.
            whole = kernel.gradient([kernel.input_names[i] for i in wanted])
            found = call(whole, (*saved[:count], *seeds), ())[len(kernel.result_names) :]
        else:
            found = call(kernel._training_pair(wanted)[1], (*saved, *seeds), ())
        gradients = dict(zip(wanted, found, strict=True))
        return None, *(gradients.get(i) for i in range(count))

    @staticmethod
    def jvp(ctx: Any, _: None, *t_inputs: Tensor | None) -> tuple[Tensor | None, ...]:
        kernel: Kernel = ctx.kernel
        # The residuals have no tangents, so the backward pass must do without them.
        ctx.wrt = []
        wrt = [i for i in kernel._float_inputs if t_inputs[i] is not None]
        if wrt and kernel._float_results:
            tangent = kernel.tangent([kernel.input_names[i] for i in wrt])
            # PyTorch turns forward mode off here, which would hide this call from an outer jvp.
            with forward_ad._set_fwd_grad_enabled(True):
                primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
                output = call(tangent, (*primals, *(t_inputs[i] for i in wrt)), ())
            found = output[len(kernel.result_names) :]
        else:
            found = [_as_seed(None, *ctx.results[i]) for i in kernel._float_results]
        tangents = dict(zip(kernel._float_results, found, strict=True))
        return tuple(tangents.get(i) for i in range(ctx.output_count))


class _Recorded(_RecordedAtOneLevel, torch.autograd.Function):  # type: ignore[misc]
    """The same outside torch.func."""


_record: Callable[..., Sequence[Tensor]] = _Recorded.apply


def _as_seed(
    gradient: Tensor | None, shape: torch.Size, dtype: torch.dtype, device: torch.device
) -> Tensor:
    if gradient is None:
        return torch.zeros(shape, dtype=dtype, device=device)
    # The gradient of a sum has strides of 0, which would ask for slower code.
    return gradient.contiguous() if gradient.layout == torch.strided else gradient.to_dense()


_library = torch.library.Library("attn", "FRAGMENT")
# It gives the kernel's results, and then the residuals for the gradients of the inputs at `wrt`.
_library.define(
    "call(str kernel, SymInt[] wrt, Tensor[] inputs) -> Tensor[]", tags=torch.Tag.pt2_compliant_tag
)
_OP = torch.ops.attn.call.default


@torch._disable_dynamo
def _on_memory(key: str, wrt: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
    return _run(_choose(find_kernel(key), wrt), tuple(inputs))


def _on_shapes(key: str, wrt: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
    kernel = _choose(find_kernel(key), wrt)
    descriptions = []
    for i, (name, x) in enumerate(zip(kernel.input_names, inputs, strict=True)):
        dtype = torch.bool if i in kernel._booleans and not x.is_complex() else x.dtype
        if dtype not in DTYPES:
            raise _core.Error(f"{name} has the type {dtype}, which attn does not support")
        descriptions.append((DTYPES.index(dtype), list(x.shape)))
    device = next((x.device for x in inputs if x.device != _CPU), _CPU)
    results = kernel._native.describe(descriptions)
    return [torch.empty(shape, dtype=DTYPES[dtype], device=device) for dtype, shape in results]


@torch._disable_dynamo
def _under_autograd(
    keys: DispatchKeySet, key: str, wrt: list[int], inputs: Sequence[Tensor]
) -> list[Tensor]:
    kernel = find_kernel(key)
    backward, forward = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def run(kernel: Kernel, tensors: Arrays) -> list[Tensor]:
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            output: list[Tensor] = _OP.redispatch(below, kernel._key, [], tensors)
        if _count_dispatch_modes():
            _torch_random.replay_seeds(_OP)
        return output

    def run_outer_transforms(kernel: Kernel, tensors: Arrays) -> list[Tensor]:
        # A Function turns both modes off, but the transforms around this one need them.
        with torch.set_grad_enabled(backward), forward_ad._set_fwd_grad_enabled(forward):
            return run(kernel, tensors)

    if _is_under_torch_func():
        # It asks for gradients that can be derived again, which have no use for residuals.
        plan = kernel, wrt, run_outer_transforms, bool(wrt)
        with enable_single_level_autograd_function():
            return list(_RecordedAtOneLevel.apply(plan, *inputs))
    followed = [i for i in kernel._float_inputs if inputs[i].requires_grad] if backward else []
    # A traced program enters forward mode without telling Python, so any tensor may be dual.
    if followed or forward:
        return list(_record((kernel, wrt or followed, run, bool(wrt)), *inputs))
    return run(_choose(kernel, wrt), tuple(inputs))


_library.impl("call", _on_memory, "CompositeExplicitAutograd")
_library.impl("call", _under_autograd, "Autograd", with_keyset=True)
_library.impl("call", functools.partial(_torch_batching.under_autograd_vmap, _OP), "Batched")
torch.library.register_fake(_OP, _on_shapes, lib=_library)
torch.library.register_vmap(_OP, functools.partial(_torch_batching.under_vmap, _OP), lib=_library)
