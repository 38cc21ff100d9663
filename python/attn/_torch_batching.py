"""The op's rules for PyTorch's two kinds of vmap. Both call the kernel once for each element."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from attn._core import Error

Op = Callable[[str, Sequence[int], list[Tensor]], list[Tensor]]
# The most that torch.autograd's vmap can be nested.
_LEVELS = 64


def under_vmap(
    op: Op, info: Any, axes: Any, key: str, wrt: Sequence[int], inputs: Sequence[Tensor]
) -> tuple[list[Tensor], list[int]]:
    """For `torch.vmap`."""
    results = _call_each(op, key, wrt, inputs, axes[2], info.batch_size)
    return results, [0] * len(results)


def under_autograd_vmap(
    op: Op, key: str, wrt: Sequence[int], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """For the older vmap behind `is_grads_batched` and `vectorize`, which takes no rules in
    Python. Its tensors do not tell their level, so each level is tried."""
    for level in reversed(range(_LEVELS)):
        # A tensor without this level gets a new axis of the size that is passed, here 0.
        opened = [torch._remove_batch_dim(x, level, 0, 0) for x in inputs]
        if size := max(x.shape[0] for x in opened):
            axes = [0 if x.shape[0] else None for x in opened]
            tensors = [x if x.shape[0] else same for x, same in zip(opened, inputs, strict=True)]
            results = _call_each(op, key, wrt, tensors, axes, size)
            return [torch._add_batch_dim(x, 0, level) for x in results]
    raise Error("a batch of gradients cannot be empty")


def _call_each(
    op: Op,
    key: str,
    wrt: Sequence[int],
    inputs: Sequence[Tensor],
    axes: Sequence[int | None],
    size: int,
) -> list[Tensor]:
    pairs = list(zip(inputs, axes, strict=True))
    if size == 0:
        # One call on zeros tells the results' shapes, and links them to the inputs for autograd.
        zeros = [x if axis is None else x.sum(axis, dtype=x.dtype) for x, axis in pairs]
        return [x[None][:0] for x in op(key, wrt, zeros)]
    columns = [[x] * size if axis is None else x.unbind(axis) for x, axis in pairs]
    calls = [op(key, wrt, list(row)) for row in zip(*columns, strict=True)]
    return [torch.stack(parts) for parts in zip(*calls, strict=True)]
