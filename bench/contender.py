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
    results: Path
    seconds: float
    """How long a timing repeats."""
    rival_ms: float
    """The best peer's time so far. A timing that is far behind it may stop early."""


class Timing(NamedTuple):
    best_ms: float
    compile_ms: float | None = None


class Contender(NamedTuple):
    """One way to run a case. Only `call` is timed; `convert` makes attn's results of its value."""

    call: Callable[[], Any]
    convert: Callable[[Any], Tensors]
