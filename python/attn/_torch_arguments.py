"""What PyTorch's `scaled_dot_product_attention` makes of its arguments: which it refuses, which
autocast converts, and how its result lies in memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch
from torch.nn.attention.bias import CausalBias

from attn._core import Error

_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_NUMBERS = (int, float, np.number, torch.SymInt, torch.SymFloat)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def has_own_rules(kind: Any) -> bool:
    """Whether a class decides what PyTorch's functions mean for it, in a way that attn does not
    know. The classes that PyTorch traces and communicates with pass any op on."""
    if not hasattr(kind, "__torch_function__"):
        return False
    hook = getattr(kind.__torch_function__, "__func__", kind.__torch_function__)
    if hook not in (
        torch._C._disabled_torch_function_impl,
        Tensor.__torch_function__.__func__,
        CausalBias.__torch_function__.__func__,
    ):
        return True
    is_pytorchs = kind.__module__.startswith("torch.")
    return not is_pytorchs and kind.__torch_dispatch__ is not Tensor.__torch_dispatch__


def check_tensor(name: str, x: Any) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(x).__name__}")


def check_flag(name: str, x: Any) -> None:
    if not isinstance(x, (bool, torch.SymBool)):
        raise TypeError(f"{name} must be True or False, not {x!r}")


def check_number(name: str, x: Any) -> None:
    if isinstance(x, Tensor):
        if x.ndim > 0:
            raise TypeError(f"{name} must be a number or a tensor with no axes; use squeeze()")
    elif not isinstance(x, _NUMBERS):
        raise TypeError(f"{name} must be a number, not {type(x).__name__}")


def check_types(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> None:
    dtype = query.dtype
    if not dtype is key.dtype is value.dtype or dtype not in _FLOATS:
        raise Error(
            "query, key and value must have one floating-point type, "
            f"but have {dtype}, {key.dtype} and {value.dtype}"
        )
    if mask is not None and mask.dtype not in (torch.bool, torch.float32, dtype):
        raise Error(
            f"attn_mask has the type {mask.dtype}; it must be torch.bool to choose keys, or "
            f"torch.float32 or the query's {dtype} to be added to the scores"
        )


def find_shape(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, grouped: bool
) -> list[int]:
    """The shape of the result, if the sizes agree."""
    q, k, v = list(query.shape), list(key.shape), list(value.shape)
    if min(len(q), len(k), len(v)) < (3 if grouped else 2):
        least = "3 axes with enable_gqa" if grouped else "2 axes"
        raise Error(f"query, key and value must have at least {least}")
    if q[-1] != k[-1]:
        raise Error(f"query has {q[-1]} features but key has {k[-1]}")
    if k[-2] != v[-2]:
        raise Error(f"key has {k[-2]} tokens but value has {v[-2]}")
    if grouped:
        for name, shape in (("key", k), ("value", v)):
            if shape[-3] != q[-3] and (shape[-3] == 0 or q[-3] % shape[-3] != 0):
                raise Error(f"{name} has {shape[-3]} heads, which do not divide query's {q[-3]}")
            shape[-3] = q[-3]
    leading = _broadcast(q[:-2], k[:-2], "key")
    if mask is not None:
        scores = [*leading, q[-2], k[-2]]
        sizes = zip(reversed(mask.shape), reversed(scores), strict=False)
        if mask.ndim > len(scores) or any(a != b and a != 1 for a, b in sizes):
            raise Error(
                f"attn_mask has the shape {list(mask.shape)}, "
                f"which does not broadcast to the scores' {scores}"
            )
    return [*_broadcast(leading, v[:-2], "value"), q[-2], v[-1]]


def _broadcast(ours: list[int], theirs: list[int], name: str) -> list[int]:
    rank = max(len(ours), len(theirs))
    a, b = ([1] * (rank - len(shape)) + shape for shape in (ours, theirs))
    for axis in range(rank):
        if a[axis] != b[axis] and a[axis] != 1 and b[axis] != 1:
            cure = "; for grouped heads, pass enable_gqa=True" if axis == rank - 1 else ""
            raise Error(f"{name}'s leading axes {theirs} do not broadcast with {ours}{cure}")
    return [y if x == 1 else x for x, y in zip(a, b, strict=True)]


def autocast(x: Tensor) -> Tensor:
    device = "cuda" if x.is_cuda else "cpu"
    is_eligible = x.is_floating_point() and x.dtype != torch.float64 and not x.is_meta
    if is_eligible and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


def find_layout(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, drops: bool) -> str:
    """The order in memory of the result's batch, head and query axes.

    PyTorch's fused kernels follow the query, and all its other ways give a contiguous result.
    Callers depend on both, since `view` takes only one.
    """
    if query.is_contiguous() or not _is_fused(query, key, value, mask, drops):
        return "bhq"
    strides = (0, *query.stride())[-4:]
    if strides[0] >= strides[2] > strides[1] > 0:
        return "bqh"  # The usual case, which need not wait for the sort.
    sizes = (1, *query.shape)[-4:]
    # An axis whose stride means nothing stays where it is.
    places = [axis for axis in range(3) if sizes[axis] != 1 and strides[axis] != 0]
    layout = ["b", "h", "q"]
    for axis in places:
        outer = 0
        for other in places:
            if strides[other] > strides[axis] or (other < axis and strides[other] == strides[axis]):
                outer += 1
        layout[places[outer]] = "bhq"[axis]
    return "".join(layout)


def _is_fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, drops: bool) -> bool:
    q, k, v = query.shape, key.shape, value.shape
    if not (
        3 <= len(q) == len(k) == len(v) <= 4
        and (len(q) == 3 or q[0] == k[0] == v[0])
        and k[-3] == v[-3]
        and q[-3] >= k[-3]
        and k[-2] > 0
        and query.stride()[-1] == key.stride()[-1] == value.stride()[-1] == 1
    ):
        return False
    if query.is_cuda:
        return True
    return (
        query.is_cpu
        and not drops
        and q[-1] == v[-1]
        and (mask is None or (mask.ndim in (2, len(q)) and not mask.requires_grad))
        and _may_fuse_on_cpu()
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _may_fuse_on_cpu() -> bool:
    """False where `sdpa_kernel` forbids it, and under vmap, which stacks the results."""
    for transform in _functorch.get_interpreter_stack() or ():
        if transform.key() == _functorch.TransformType.Vmap:
            return False
    return bool(torch._C._get_flash_sdp_enabled())
