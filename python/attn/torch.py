"""attn in place of PyTorch's own attention. Importing it also registers the op `attn::call`."""

import math
from typing import Any

import torch
from torch import Tensor

from attn import _torch_op, _variants
from attn._core import Error

__all__ = ["scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Takes the place of `torch.nn.functional.scaled_dot_product_attention`.

    Dropout takes its seed from PyTorch's generator, but drops other weights than PyTorch would.
    """
    options = {}
    if attn_mask is not None:
        if attn_mask.ndim > max(query.ndim, key.ndim, value.ndim):
            raise Error(f"attn_mask has {attn_mask.ndim} axes, more than the scores")
        options["mask" if attn_mask.dtype == torch.bool else "bias"] = attn_mask
    if query.is_nested:
        raise Error("attn takes no nested tensors; pad them, or see examples/document.mlir")
    q, k, v = query.shape, key.shape, value.shape
    if (
        len(q) == len(k) == len(v) == 4
        and q[0] == k[0] == v[0]
        and k[1] == v[1]
        and (enable_gqa or q[1] == k[1])
    ):
        return attend(query, key, value, scale, options, is_causal, dropout_p, "bhq")

    if min(len(q), len(k), len(v)) < 2:
        raise Error("query, key and value must have at least 2 axes")
    (query, key, value), batch = _broadcast([query, key, value], enable_gqa)
    options = {name: _merge_batch(x, batch) if x.ndim > 3 else x for name, x in options.items()}
    out = attend(query, key, value, scale, options, is_causal, dropout_p, "bhq")
    return out.reshape((*batch, *out.shape[1:])[-max(len(q), len(k), len(v)) :])


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    options: dict[str, Any],
    causal: bool,
    dropout: float,
    result_layout: str,
) -> Tensor:
    """Calls a kernel of `_variants.dot_product` on tensors with heads before tokens."""
    device = "cuda" if q.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        q, k, v = q.to(dtype), k.to(dtype), v.to(dtype)
    for name in ("bias", "mask"):
        if name in options:
            x = options[name]
            if x.ndim < 4:
                x = x[(None,) * (4 - x.ndim)]
            if x.shape[3] == 1 and k.shape[2] != 1:
                x = x.expand(-1, -1, -1, k.shape[2])
            options[name] = x
    if dropout != 0:
        if not 0 < dropout <= 1:
            raise Error(f"the dropout rate must be from 0 to 1, not {dropout}")
        options["rate"] = float(dropout)
        options["seed"] = torch.randint(1 << 62, (), device=q.device)
    scale = 1 / math.sqrt(max(q.shape[-1], 1)) if scale is None else float(scale)
    key = _find_variant(result_layout, tuple(options), True if causal else False)  # noqa: SIM210
    out = _torch_op.call_by_key(key, (q, k, v, scale, *options.values()))
    return out.double() if q.dtype == torch.float64 else out


@torch.compiler.assume_constant_result
def _find_variant(result_layout: str, options: tuple[str, ...], causal: bool) -> str:
    return _variants.dot_product("bhq", result_layout, options, causal, None)._key


def _broadcast(tensors: list[Tensor], grouped: bool) -> tuple[list[Tensor], tuple[int, ...]]:
    """Query, key and value with four axes each, and the batch axes that the first stands for."""
    q, k, v = (x[(None,) * max(0, 4 - x.ndim)] for x in tensors)
    batch = tuple(torch.broadcast_shapes(q.shape[:-3], k.shape[:-3], v.shape[:-3]))
    heads = q.shape[-3]
    if not grouped:
        (heads,) = torch.broadcast_shapes(*(x.shape[-3:-2] for x in (q, k, v)))
    groups = k.shape[-3] if k.shape[-3] == v.shape[-3] else heads

    def fit(x: Tensor, count: int) -> Tensor:
        if x.shape[-3] not in (1, count):
            x = x.repeat_interleave(count // x.shape[-3], -3)
        return _merge_batch(x, batch).expand(-1, count, -1, -1)

    return [fit(q, heads), fit(k, groups), fit(v, groups)], batch


def _merge_batch(x: Tensor, batch: tuple[int, ...]) -> Tensor:
    return x.expand(*batch, -1, -1, -1).flatten(0, -4)
