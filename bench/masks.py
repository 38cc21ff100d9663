"""Which keys a query sees in each example, for the peers and for counting work."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tensors import Array, Tensors

# Takes indices of batch, head, query and key, as NumPy arrays or PyTorch tensors.
Predicate = Callable[[Any, Any, Any, Any], Any]

# These see what `causal` sees.
CAUSAL = ("causal", "alibi", "softcap", "dropout")


def count_past_keys(inputs: Mapping[str, Any]) -> int:
    """How many keys come before the first query's own."""
    return int(inputs["k"].shape[2] - inputs["q"].shape[2])


def predicate(example: str, inputs: Mapping[str, Any]) -> Predicate | None:
    """None if every query sees every key. The last query lines up with the last key."""
    past = count_past_keys(inputs)
    if example in CAUSAL:
        return lambda b, h, q, t: t <= q + past
    if example == "window":
        width = int(inputs["width"])
        return lambda b, h, q, t: (t <= q + past) & (t > q + past - width)
    if example == "document":
        doc = inputs["doc"]
        return lambda b, h, q, t: (t <= q + past) & (doc[b, q + past] == doc[b, t])
    if example == "padded":
        length = inputs["length"]
        return lambda b, h, q, t: t < length[b]
    if example == "masked":
        mask = inputs["mask"]
        return lambda b, h, q, t: mask[0, 0, q, t]
    return None


def visible(example: str, inputs: Tensors) -> Array | None:
    """The predicate as booleans of shape [B or 1, 1, Q or 1, T]."""
    sees = predicate(example, inputs)
    if sees is None:
        return None
    batch, _, queries, _ = inputs["q"].shape
    keys = inputs["k"].shape[2]
    return np.asarray(sees(*np.ix_(*map(np.arange, (batch, 1, queries, keys)))))


def additive(example: str, inputs: Tensors) -> Array | None:
    """What to add to the scores: any bias, and minus infinity where a key is not seen."""
    seen = visible(example, inputs)
    if seen is None:
        return None
    bias = np.zeros((), np.float32)
    if example == "alibi":
        position = np.arange(seen.shape[-1], dtype=np.float32)
        bias = inputs["slope"][:, None, None] * (
            position - position[count_past_keys(inputs) :, None]
        )
    return np.where(seen, bias, np.float32(-np.inf))
