"""Sequences as kernels for serving take them: end to end, with their keys in pages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cases import ints
from peers.core import Core
from tensors import Array, aligned


class Ragged(NamedTuple):
    q: Array
    """[tokens, H, D], like k and v."""
    k: Array
    v: Array
    queries: Array
    """How many each sequence has."""
    keys: Array
    pages: list[Array]
    """Each sequence's."""

    @property
    def page_count(self) -> int:
        return sum(map(len, self.pages))


def starts(counts: Sequence[int] | Array) -> Array:
    return ints([0, *np.cumsum(counts)])


def has_page_size(size: int, core: Core) -> bool:
    """Whether pages of this size are what the case asks for, if it asks for any."""
    return core.pages is None or core.pages.shape[1] * size == core.k.shape[2]


def pack(cores: Sequence[Core], page_size: int) -> Ragged:
    sequences = [zip(core.q, core.k, core.v, strict=True) for core in cores]
    qs, ks, vs = zip(*(entry for batch in sequences for entry in batch), strict=True)
    queries, keys = (ints([x.shape[1] for x in xs]) for xs in (qs, ks))
    if cores[0].pages is None:
        bounds = starts(-(-keys // page_size))
        pages = np.split(ints(range(bounds[-1])), bounds[1:-1])
    else:
        pages = list(cores[0].pages)

    def join(xs: Sequence[Array]) -> Array:
        return aligned(np.concatenate([x.swapaxes(0, 1) for x in xs]))

    return Ragged(join(qs), join(ks), join(vs), queries, keys, pages)
