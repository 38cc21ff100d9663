"""What is asked of attn and of each peer, and what they answer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tensors import Tensors


class Job(NamedTuple):
    example: str
    inputs: Path
    tokens_first: bool
    """Whether the file holds q, k and v as [B,T,H,D]."""
    expected: Path
    """The results to compare with."""


class Timing(NamedTuple):
    best_ms: float
    compile_ms: float | None = None


class Contender(NamedTuple):
    """Only `call` is timed. `convert` makes attn's results of its value."""

    call: Callable[[], Any]
    convert: Callable[[Any], Tensors]


class Way(NamedTuple):
    """One of a peer's ways to run a case."""

    name: str
    prepare: Callable[[], Contender]
    is_fused: bool
    """Whether it neither stores the scores nor has to be handed a stored mask or bias."""
