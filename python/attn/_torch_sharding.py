"""Calls on DTensors. Each rank runs the kernel on its own part of the tensors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from attn._core import Error
from attn._torch_subclasses import is_distributed

# For each axis of the mesh, the axis of a tensor that is split along it, counted from the end.
Splits = Sequence[int | None]
_HEADS, _QUERIES = -3, -2


def run_replicated(function: Callable[..., list[Tensor]], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Runs `function` on whole tensors, which is right whatever it computes."""
    mesh = _find_mesh(inputs)
    whole = [None] * mesh.ndim
    results = function(*(_take_part(x, mesh, whole, whole) for x in inputs))
    return [_join(x, mesh, whole, x.shape, range(x.ndim)) for x in results]


def run_attention(
    function: Callable[..., Tensor],
    tensors: Sequence[Tensor | None],
    scalars: Sequence[Any],
    shape: Sequence[int],
    order: Sequence[int],
    causal: bool,
) -> Tensor:
    """Runs `function` on this rank's part of the query, key, value and mask, the scalars, and the
    number of the part. The whole result has this shape, and its axes lie in this order."""
    mesh = _find_mesh([*tensors, *scalars])
    splits = _choose_splits(mesh, tensors, shape, causal)
    parts = []
    for i, x in enumerate([*tensors, *scalars]):
        # The keys and values have tokens of their own where the others have queries.
        own = [
            None if _is_shared(x, axis) or (axis == _QUERIES and i in (1, 2)) else axis
            for axis in splits
        ]
        parts.append(_take_part(x, mesh, own, splits))
    number = 0
    for i, axis in enumerate(splits):
        if axis is not None:
            number = number * mesh.size(i) + mesh.get_local_rank(i)
    return _join(function(*parts, number), mesh, splits, shape, order)


def agree(x: Tensor, mesh: Any) -> Tensor:
    """One of the ranks' values of `x`, the same on all."""
    dt = torch.distributed.tensor
    return dt.DTensor.from_local(x, mesh, [dt.Partial("max")] * mesh.ndim).full_tensor()


def _find_mesh(values: Sequence[Any]) -> Any:
    first = next(x for x in values if is_distributed(x))
    for x in values:
        if is_distributed(x):
            if x.device_mesh != first.device_mesh:
                raise Error("the DTensors of a call must be on the same mesh")
        elif (
            isinstance(x, Tensor)
            and x.ndim > 0
            and not type(first)._op_dispatcher._allow_implicit_replication
        ):
            raise Error(
                "a call has both DTensors and other tensors; use distribute_tensor on those"
            )
    return first.device_mesh


def _choose_splits(mesh: Any, tensors: Sequence[Any], shape: Sequence[int], causal: bool) -> Splits:
    """Keeps each split of the query, or else of the key or value, whose parts are independent."""
    splits: list[int | None] = []
    for i in range(mesh.ndim):
        chosen = None
        for place, x in enumerate(tensors[:3]):
            placement: Any = x.placements[i] if is_distributed(x) else None
            if chosen is None and type(placement) is torch.distributed.tensor.Shard:
                axis = placement.dim % x.ndim - x.ndim
                ways = math.prod([mesh.size(j) for j, a in enumerate([*splits, axis]) if a == axis])
                if axis == _QUERIES:
                    is_independent = place == 0 and not causal
                elif axis == _HEADS:
                    is_independent = all(_keeps_groups(y, shape[axis], ways) for y in tensors[1:3])
                else:
                    is_independent = axis < _HEADS
                chosen = axis if is_independent and shape[axis] > 1 else None
        splits.append(chosen)
    return splits


def _keeps_groups(x: Tensor, heads: int, ways: int) -> bool:
    """Whether each part of the query's heads finds its own in the same part of `x`."""
    return _is_shared(x, _HEADS) or x.shape[_HEADS] == heads or x.shape[_HEADS] % ways == 0


def _is_shared(x: Any, axis: int | None) -> bool:
    return axis is None or not isinstance(x, Tensor) or x.ndim < -axis or x.shape[axis] == 1


def _place(splits: Splits, rank: int) -> list[Any]:
    dt = torch.distributed.tensor
    return [dt.Replicate() if axis is None else dt.Shard(rank + axis) for axis in splits]


def _take_part(x: Any, mesh: Any, own: Splits, splits: Splits) -> Any:
    """This rank's part of `x`, which is split by `own` while the work is split by `splits`."""
    if not isinstance(x, Tensor):
        return x
    dt = torch.distributed.tensor
    if not is_distributed(x):
        x = dt.DTensor.from_local(x, mesh, _place([None] * mesh.ndim, x.ndim))
    placements = _place(own, x.ndim)
    # Where the ranks do different work with the same data, each finds a term of its gradient.
    of_gradient = [
        dt.Partial() if mine is None and axis is not None else placement
        for placement, mine, axis in zip(placements, own, splits, strict=True)
    ]
    return x.redistribute(placements=placements).to_local(grad_placements=of_gradient)


def _join(
    part: Tensor, mesh: Any, splits: Splits, shape: Sequence[int], order: Sequence[int]
) -> Tensor:
    strides, step = [0] * part.ndim, 1
    for axis in reversed(order):
        strides[axis], step = step, step * max(shape[axis], 1)
    return torch.distributed.tensor.DTensor.from_local(
        part, mesh, _place(splits, part.ndim), shape=torch.Size(shape), stride=tuple(strides)
    )
