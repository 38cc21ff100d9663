"""What a peer offers for timing."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tensors import Tensors


class Contender(NamedTuple):
    """One way to run a case. Only `call` is timed; `convert` makes attn's results of its value."""

    call: Callable[[], Any]
    convert: Callable[[Any], Tensors]
