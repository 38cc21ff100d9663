"""Tensors that are more than their memory. Their modules take seconds to import, and a program
that has such a tensor has done so already."""

import sys
from typing import Any

import torch
from torch import Tensor


def is_distributed(x: Any) -> bool:
    return _is_instance(x, "torch.distributed.tensor", "DTensor")


def is_causal_bias(x: Any) -> bool:
    return _is_instance(x, "torch.nn.attention.bias", "CausalBias")


def _is_instance(x: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(x, getattr(sys.modules[module], name, ()))


def find_diagonal(bias: Any) -> int:
    """The last key that the first query of a CausalBias sees."""
    is_upper_left = bias.variant == torch.nn.attention.bias.CausalVariant.UPPER_LEFT
    return 0 if is_upper_left else bias.seq_len_kv - bias.seq_len_q


def materialize(bias: Any, device: torch.device) -> Tensor:
    """The mask that a CausalBias stands for. Its own memory is never written."""
    ones = torch.ones(bias.seq_len_q, bias.seq_len_kv, dtype=torch.bool, device=device)
    return ones.tril(find_diagonal(bias))
