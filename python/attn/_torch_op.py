"""Calls on PyTorch's tensors, and the op `attn::call` that autograd and torch.compile see."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from attn import _core
from attn._kernel import Arrays, Kernel, find_kernel

# In the order of the C++ enum.
DTYPES = (
    *(torch.float32, torch.bfloat16, torch.float16, torch.float64),
    *(torch.bool, torch.int8, torch.uint8, torch.int32, torch.int64),
)
_CPU = torch.device("cpu")


def _empty_on_gpu(shape: tuple[int, ...], dtype: torch.dtype, gpu: int) -> Tensor:
    return torch.empty(size=shape, dtype=dtype, device=torch.device("cuda", gpu))


def _stream(gpu: int) -> tuple[int, bool]:
    return torch._C._cuda_getCurrentRawStream(gpu), torch.cuda.is_current_stream_capturing()


# What torch.compile's own code allocates with, in a third of the time of torch.empty.
_empty = torch._C._dynamo.guards._empty_strided_cpu
_TORCH = _core.ArrayLibrary(Tensor, DTYPES, _empty, _stream, _empty_on_gpu)


def call(kernel: Kernel, inputs: Arrays, given: Arrays) -> Sequence[Tensor]:
    wrt = _find_plain_wrt(inputs + given)
    if wrt and not given:
        return _call_plainly(kernel, wrt, inputs)
    if wrt == []:
        results = kernel._native.call(_TORCH, inputs, given)
        for target in given:
            if target is not None:
                torch.autograd.graph.increment_version(target)
        return results
    if given and torch.is_grad_enabled():
        # The backward pass reads the inputs as they were.
        inputs = tuple(x.clone() if any(x is target for target in given) else x for x in inputs)
    results = _dispatch(kernel._key, inputs)[: len(kernel.result_names)]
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
    wrt = _find_plain_wrt(inputs)
    if wrt is None:
        return _dispatch(key, inputs)[0]
    return _call_plainly(find_kernel(key), wrt, inputs)[0]


def explain(kernel: Kernel, inputs: Arrays) -> str:
    return kernel._native.explain(_TORCH, inputs)


def _find_plain_wrt(values: Arrays) -> list[int] | None:
    """The positions that autograd follows, or None if anything else records or transforms the
    call. Only then does it need the dispatcher, which takes far longer than a small call."""
    if (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or forward_ad._current_level >= 0
    ):
        return None
    wrt = []
    for i, value in enumerate(values):
        if type(value) is Tensor or type(value) is torch.nn.Parameter:
            if value.is_meta or value.is_neg():
                return None
            if value.requires_grad and torch.is_grad_enabled():
                wrt.append(i)
        elif isinstance(value, Tensor):
            return None
    return wrt


def _call_plainly(kernel: Kernel, wrt: list[int], inputs: Arrays) -> Sequence[Tensor]:
    if not wrt:
        return kernel._native.call(_TORCH, inputs, ())
    results: Sequence[Tensor] = _Recorded.apply(kernel, wrt, *inputs)
    return results


def _dispatch(key: str, inputs: Arrays) -> list[Tensor]:
    tensors = [_as_tensor(value) for value in inputs]
    if forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(x).tangent is not None for x in tensors
    ):
        raise NotImplementedError("attn has no forward-mode autograd; call kernel.tangent()")
    wrt = [i for i, x in enumerate(tensors) if x.requires_grad] if torch.is_grad_enabled() else []
    if wrt and torch._C._are_functorch_transforms_active():
        return list(_ForTorchFunc.apply(key, *tensors))
    results: list[Tensor] = torch.ops.attn.call(key, wrt, tensors)
    return results


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, (bool, torch.SymBool)):
        return torch.scalar_tensor(value, dtype=torch.bool, device=_CPU)
    if isinstance(value, (int, torch.SymInt)):
        return torch.scalar_tensor(value, dtype=torch.int64, device=_CPU)
    if isinstance(value, (float, torch.SymFloat)):
        return torch.scalar_tensor(value, dtype=torch.float32, device=_CPU)
    raise TypeError(f"an input must be a torch.Tensor or a number, not {type(value).__name__}")


def _choose(kernel: Kernel, wrt: Sequence[int]) -> Kernel:
    return kernel._training_pair(wrt)[0] if wrt and kernel._float_results else kernel


@torch.library.custom_op("attn::call", mutates_args=())
def _op(kernel: str, wrt: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The kernel's results, and then what the gradients of the inputs at `wrt` need."""
    return _choose(find_kernel(kernel), wrt)._native.call(_TORCH, tuple(inputs), ())


@_op.register_fake
def _(kernel: str, wrt: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
    for name, x in zip(find_kernel(kernel).input_names, inputs, strict=True):
        if x.dtype not in DTYPES:
            raise _core.Error(f"{name} has the type {x.dtype}, which attn does not support")
    device = next((x.device for x in inputs if x.device != _CPU), _CPU)
    results = _choose(find_kernel(kernel), wrt)._native.describe(
        [(DTYPES.index(x.dtype), list(x.shape)) for x in inputs]
    )
    return [torch.empty(shape, dtype=DTYPES[dtype], device=device) for dtype, shape in results]


@_op.register_vmap
def _(
    info: Any, axes: Any, kernel: str, wrt: Sequence[int], inputs: Sequence[Tensor]
) -> tuple[list[Tensor], list[int]]:
    def pick(i: int) -> Arrays:
        pairs = zip(inputs, axes[2], strict=True)
        return tuple(x if axis is None else x.select(axis, i) for x, axis in pairs)

    calls = [_dispatch(kernel, pick(i)) for i in range(info.batch_size)]
    results = [torch.stack(parts) for parts in zip(*calls, strict=True)]
    return results, [0] * len(results)


def _save(ctx: Any, kernel: Kernel, wrt: Sequence[int], inputs: Arrays, output: Any) -> None:
    ctx.kernel, ctx.wrt = kernel, wrt
    ctx.numbers, tensors = {}, list(inputs)
    for i, x in enumerate(inputs):
        if not isinstance(x, Tensor):
            ctx.numbers[i], tensors[i] = x, None
    count = len(kernel.result_names)
    ctx.results = [(x.shape, x.dtype, x.device) for x in output[:count]]
    ctx.save_for_backward(*tensors, *output[count:])
    ctx.set_materialize_grads(False)


def _find_gradients(
    ctx: Any, needed: Sequence[bool], d_results: Sequence[Tensor | None]
) -> list[Tensor | None]:
    kernel: Kernel = ctx.kernel
    count = len(kernel.input_names)
    saved = [ctx.numbers.get(i, x) for i, x in enumerate(ctx.saved_tensors)]
    seeds = []
    for i in kernel._float_results:
        seed, (shape, dtype, device) = d_results[i], ctx.results[i]
        # The gradient of a sum has strides of 0, which would ask for slower code.
        seeds.append(
            torch.zeros(shape, dtype=dtype, device=device) if seed is None else seed.contiguous()
        )

    wanted = [i for i in range(count) if needed[i]]
    if torch.is_grad_enabled() or not set(wanted) <= set(ctx.wrt):
        # The residuals are of no use to higher derivatives, nor to a program that was traced
        # without these gradients.
        whole = kernel.gradient([kernel.input_names[i] for i in wanted])
        found = call(whole, (*saved[:count], *seeds), ())[len(kernel.result_names) :]
    else:
        wanted = ctx.wrt
        found = call(kernel._training_pair(wanted)[1], (*saved, *seeds), ())
    gradients = dict(zip(wanted, found, strict=True))
    return [gradients.get(i) for i in range(count)]


def _setup(ctx: Any, inputs: tuple[str, Sequence[int], Arrays], output: Any) -> None:
    _save(ctx, find_kernel(inputs[0]), inputs[1], inputs[2], output)
    ctx.mark_non_differentiable(*output[len(ctx.kernel.result_names) :])


def _backward(ctx: Any, d_results: Sequence[Tensor | None]) -> tuple[Any, ...]:
    # PyTorch takes an empty list for one of tensors, and wants a list back.
    return None, None if ctx.wrt else [], _find_gradients(ctx, ctx.needs_input_grad[2], d_results)


_op.register_autograd(_backward, setup_context=_setup)


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """The op without the dispatcher."""

    @staticmethod
    def forward(ctx: Any, kernel: Kernel, wrt: list[int], *inputs: Any) -> tuple[Tensor, ...]:
        output = _choose(kernel, wrt)._native.call(_TORCH, inputs, ())
        _save(ctx, kernel, wrt, inputs, output)
        # The residuals need only be saved, and each tensor that is returned costs time.
        return tuple(output[: len(kernel.result_names)])

    @staticmethod
    def backward(ctx: Any, *d_results: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, None, *_find_gradients(ctx, ctx.needs_input_grad[2:], d_results)


class _ForTorchFunc(torch.autograd.Function):  # type: ignore[misc]
    """The op's gradient again, since torch.func cannot use the one that is registered."""

    generate_vmap_rule = True

    @staticmethod
    def forward(key: str, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch.ops.attn.call(key, [], list(inputs)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _save(ctx, find_kernel(inputs[0]), [], inputs[1:], output)

    @staticmethod
    def backward(ctx: Any, *d_results: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *_find_gradients(ctx, ctx.needs_input_grad[1:], d_results)
