"""Attention over nested tensors, whose sequences differ in length."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attn._core import Error


def check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> None:
    if mask is not None:
        raise Error("nested tensors take no attn_mask; pad them to use one")
    if not all(x.is_nested and x.layout == query.layout for x in (query, key, value)):
        raise Error("query, key and value must all be nested, in one layout, or none of them")
    if not query.size(0) == key.size(0) == value.size(0):
        raise Error("query, key and value must have the same number of sequences")


def run_each(function: Callable[..., Tensor], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Calls `function` on each sequence of strided nested tensors."""
    sequences = zip(query.unbind(), key.unbind(), value.unbind(), strict=True)
    return torch.nested.as_nested_tensor([function(*each) for each in sequences])


def run_packed(
    function: Callable[..., Tensor], query: Tensor, key: Tensor, value: Tensor, causal: bool
) -> Tensor:
    """Calls `function` once, on the packed tokens of jagged tensors, and on the options that keep
    each query to the keys of its own sequence. No length has to be read on the host."""
    if not all(x.ndim in (3, 4) and x._ragged_idx == x.ndim - 2 for x in (query, key, value)):
        raise Error("jagged tensors must be [batch, heads, ragged, features], or have no heads")
    if key.shape[-2] != value.shape[-2]:
        raise Error("key and value must share their offsets")
    q, k, v = query.values(), key.values(), value.values()
    tokens = torch.arange(q.shape[-2], device=q.device)
    starts, lengths = _find_spans(query)
    sequence = (torch.searchsorted(starts, tokens, right=True) - 1).clamp(min=0)
    position = tokens - starts[sequence]
    first, count = (x[sequence] for x in _find_spans(key))
    if causal:
        count = count.minimum(position + 1)
    # A token in a gap between sequences sees nothing.
    count = count * ((position >= 0) & (position < lengths[sequence]))
    options: dict[str, Any] = {"first": first.int(), "end": (first + count).int()}
    return torch.nested.nested_tensor_from_jagged(
        function(q, k, v, options),
        query.offsets(),
        query.lengths(),
        jagged_dim=query.ndim - 2,
        min_seqlen=query._maybe_min_seqlen,
        max_seqlen=query._maybe_max_seqlen,
    )


def _find_spans(x: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sequence starts, and its length."""
    offsets = x.offsets()
    return offsets[:-1], offsets.diff() if x.lengths() is None else x.lengths()
