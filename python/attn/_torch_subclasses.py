"""Tensors that are more than their memory."""

import sys
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import CausalBias, CausalVariant

__all__ = ["CausalBias", "find_diagonal", "has_own_rules", "is_distributed", "materialize"]


def is_distributed(x: Any) -> bool:
    """Whether `x` is a DTensor, whose module is slow to import."""
    name = "torch.distributed.tensor"
    return name in sys.modules and isinstance(x, sys.modules[name].DTensor)


def find_diagonal(bias: CausalBias) -> int:
    """The last key that the first query sees."""
    return 0 if bias.variant == CausalVariant.UPPER_LEFT else bias.seq_len_kv - bias.seq_len_q


def materialize(bias: CausalBias, device: torch.device) -> Tensor:
    """The mask that `bias` stands for. Its own memory is never written."""
    ones = torch.ones(bias.seq_len_q, bias.seq_len_kv, dtype=torch.bool, device=device)
    return ones.tril(find_diagonal(bias))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def has_own_rules(kind: Any) -> bool:
    """Whether a class decides what PyTorch's functions mean for it, in a way that attn does not
    know. The classes that PyTorch traces and communicates with pass any op on."""
    if not hasattr(kind, "__torch_function__"):
        return False
    hook = getattr(kind.__torch_function__, "__func__", kind.__torch_function__)
    if hook not in (
        torch._C._disabled_torch_function_impl,
        Tensor.__torch_function__.__func__,
        CausalBias.__torch_function__.__func__,
    ):
        return True
    is_pytorchs = kind.__module__.startswith("torch.")
    return not is_pytorchs and kind.__torch_dispatch__ is not Tensor.__torch_dispatch__
