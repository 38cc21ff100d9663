"""Attention in the terms that hand-written kernels know, and rewrites that keep its result."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tensors import FLOATS, Array, aligned


@dataclass(frozen=True)
class Core:
    """q is [B,H,Q,D], and k and v are [B,G,T,D]. The last query lines up with the last key."""

    q: Array
    k: Array
    v: Array
    causal: bool = False
    width: int = 0
    """How many keys a causal query sees, or 0 for all."""
    cap: float = 0.0
    slopes: Array | None = None
    bias: Array | None = field(default=None, repr=False)
    """Added to the scores. It is [B or 1, H or 1, Q, T]."""
    pages: Array | None = None
    """Where a kernel must keep each sequence's pages, as [B,N]."""

    @property
    def sizes(self) -> tuple[int, int, int, int, int, int]:
        """B, H, G, Q, T and D."""
        (b, h, q, d), (_, g, t, _) = self.q.shape, self.k.shape
        return b, h, g, q, t, d

    @property
    def scale(self) -> float:
        return 1 / math.sqrt(self.q.shape[3])

    @property
    def float_type(self) -> str:
        return next(name for name, dtype in FLOATS.items() if dtype == self.q.dtype)

    @property
    def needs(self) -> set[str]:
        """What a kernel must take to run this."""
        _, heads, groups, queries, keys, _ = self.sizes
        features = {
            self.float_type: True,
            "causal": self.causal,
            "bidirectional": not self.causal and queries > 1,
            "past": self.causal and queries < keys,
            "more_queries": queries > keys,
            "grouped": heads != groups,
            "window": self.width != 0,
            "cap": self.cap != 0,
            "slopes": self.slopes is not None,
            "bias": self.bias is not None,
            "pages": self.pages is not None,
        }
        return {name for name, is_needed in features.items() if is_needed}

    def fold_heads(self) -> Self:
        """Makes the heads that share keys more queries of one head, so the keys are read once."""
        batch, heads, groups, _, keys, size = self.sizes
        bias = self.bias
        if bias is not None:
            kinds = groups if bias.shape[1] > 1 else 1
            bias = np.broadcast_to(bias, (len(bias), kinds * heads // groups, *bias.shape[2:]))
            bias = bias.reshape(len(bias), kinds, -1, keys)
        return replace(self, q=self.q.reshape(batch, groups, -1, size), bias=bias)

    def repeat_heads(self) -> Self:
        """Gives every head its own copy of the keys and values."""
        repeats = self.q.shape[1] // self.k.shape[1]
        return replace(self, k=self.k.repeat(repeats, 1), v=self.v.repeat(repeats, 1))

    def by_head(self) -> list[Array]:
        """q, k and v, dense as [B,H,T,D]."""
        return [aligned(x) for x in (self.q, self.k, self.v)]

    def by_token(self) -> list[Array]:
        """q, k and v, dense as [B,T,H,D]."""
        return [aligned(x.swapaxes(1, 2)) for x in (self.q, self.k, self.v)]
