"""Importing this lets Hugging Face's models take `attn_implementation="attn"`."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from attn._core import Error
from attn.torch import attend

__all__ = ["attention_forward"]


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    position_bias: Tensor | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """Attention as Transformers calls it. `s_aux` holds the heads' sinks."""
    if kwargs.get("output_attentions"):
        raise Error('attn stores no weights; for output_attentions, use the "eager" attention')
    options: dict[str, Any] = {}
    if softcap is not None:
        options["softcap"] = float(softcap)
    if position_bias is not None:
        options["bias"] = position_bias
    if attention_mask is not None and attention_mask.dtype == torch.bool:
        options["mask"] = attention_mask
    elif attention_mask is not None:
        options["bias"] = (
            attention_mask if position_bias is None else position_bias + attention_mask
        )
    if s_aux is not None:
        options["sinks"] = s_aux

    # Transformers leaves the mask out where the first query lines up with the first key, and
    # where a single query sees every key.
    if is_causal is None:
        is_causal = getattr(module, "is_causal", True)
    causal = bool(is_causal) and attention_mask is None and query.shape[2] > 1
    return attend(query, key, value, scaling, options, causal, dropout, "bqh"), None


AttentionInterface.register("attn", attention_forward)
AttentionMaskInterface.register("attn", AttentionMaskInterface()["sdpa"])
