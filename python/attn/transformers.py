"""Importing this lets Hugging Face's models take `attn_implementation="attn"`.

The result is that of "eager". So the mask alone says what a query sees, and the model's own eager
function says which arguments count.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.utils import output_capturing

from attn import _transformers_eager as eagers
from attn import _transformers_loading as loading
from attn._core import Error
from attn._transformers_eager import ARGUMENTS, Eager
from attn._transformers_mask import LazyMask, make_mask
from attn.torch import attend

__all__ = ["attention_forward"]

_IRRELEVANT = (
    # These tell FlashAttention what the mask tells everyone else.
    *("sliding_window", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"),
    *("is_causal", "position_ids", "seq_idx", "deterministic"),
    # These are meant for other parts of the model.
    *("use_cache", "cache_position", "return_dict", "num_items_in_batch", "labels"),
    *("output_attentions", "output_hidden_states", "output_router_logits", "logits_to_keep"),
)
# What a call that names no eager function may pass by position, after the mask.
_POSITIONS = ("dropout", "scaling", "is_causal", "position_bias", "softcap", "s_aux")
# For layers that do not name theirs. torch.compile cannot keep a function as a constant result.
_EAGER_OF_LAYER: dict[type, Eager] = {}
_collector = getattr(output_capturing, "_active_collector", None)


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *args: Any,
    eager_function: Eager | None = None,
    **kwargs: Any,
) -> tuple[Tensor, Tensor | None]:
    """Attention as Transformers calls it, with the result of the layer's `eager_function`."""
    if kwargs.get("output_attentions") or _weights_are_collected():
        raise Error('attn stores no weights; for output_attentions, use the "eager" attention')
    if eager_function is None and not _has_eager(type(module)):
        given = dict(zip(_POSITIONS, args, strict=False), **kwargs)
        return _attend_by_convention(module, query, key, value, attention_mask, given), None

    usual, inputs, unusual, positions, in_doubt = _study(type(module), eager_function)
    given = dict(zip(positions, args, strict=False), **kwargs) if args else kwargs
    if in_doubt:
        _refuse_unknown(module, given, [name for name in given if name in in_doubt])
    if unusual:
        usual = all(given.get(name) is None for name in unusual)
    if not (usual and query.ndim == 4 and query.shape[0] == key.shape[0]):
        _warn_of_eager(type(module))
        eager = eager_function or _EAGER_OF_LAYER[type(module)]
        return eager(module, query, key, value, attention_mask, *args, **kwargs)

    used = eagers.add_attributes({name: given.get(name) for name in inputs}, module, inputs)
    if not module.training:
        used["dropout"] = None
    mask = attention_mask if "attention_mask" in inputs else None
    return _attend(query, key, value, mask, False, used), None


def _attend_by_convention(
    module: torch.nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    given: dict[str, Any],
) -> Tensor:
    """With no eager function to follow, arguments mean what they do elsewhere in Transformers."""
    _refuse_unknown(module, given, [name for name in given if name not in ARGUMENTS])
    if mask is not None:
        return _attend(q, k, v, mask, False, given)
    window, starts = given.get("sliding_window"), given.get("cu_seq_lens_q")
    if (window and window < k.shape[2]) or (starts is not None and len(starts) > 2):
        raise Error(
            f"{type(module).__name__} passes `sliding_window` or `cu_seq_lens_q` but no mask; "
            "attn needs the mask, such as create_sliding_window_causal_mask makes"
        )
    causal = given.get("is_causal")
    causal = getattr(module, "is_causal", False) if causal is None else causal
    return _attend(q, k, v, None, bool(causal) and q.shape[2] > 1, given)


def _weights_are_collected() -> bool:
    """Some layers are not told of `output_attentions`, and hooks take the weights from them."""
    if _collector is None or torch.compiler.is_compiling():
        return False
    return "attentions" in (_collector.get() or ())


def _refuse_unknown(module: torch.nn.Module, given: dict[str, Any], names: list[str]) -> None:
    for name in names:
        if given[name] is not None and name not in _IRRELEVANT:
            raise Error(
                f"{type(module).__name__} passes `{name}` to its attention function, and attn "
                'does not know what that means; load the model with attn_implementation="eager"'
            )


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, given: dict[str, Any]
) -> Tensor:
    """The usual formula. `s_aux` has a sink for each head, and `sinks` one for each query."""
    scale, dropout = given.get("scaling"), given.get("dropout") or 0.0
    bias, sinks = given.get("position_bias"), given.get("sinks")
    sinks = given.get("s_aux") if sinks is None else sinks
    options: dict[str, Any] = {}
    if type(scale) is not float and isinstance(scale, Tensor):
        q, scale = q * scale, 1.0
    if given.get("softcap") is not None:
        options["softcap"] = float(given["softcap"])

    blind = None
    if type(mask) is LazyMask:
        causal, mask, blind = mask.get_structure(q.shape[2])
    # Eager adds the same vast negative number to all scores of a query that sees no key, as in
    # left padding. That rounds them away, and the query gets the mean of the values. A sink would
    # take all the weight instead, just as in the kernel.
    if blind is not None and sinks is not None:
        blind = None
    elif blind is not None and (dropout or q.shape[2] == 1 or _needs_gradients(q, k, v, bias)):
        bias = _add(bias, blind.float() * torch.finfo(torch.float32).min)
        mask, blind = mask | blind, None
    if mask is not None:
        if mask.shape[-1] > k.shape[2]:
            # Older eager functions cut a mask that is too long.
            mask = mask[..., : k.shape[2]]
        if mask.dtype != torch.bool:
            bias, mask = _add(bias, mask if mask.is_floating_point() else mask.float()), None

    if sinks is not None and sinks.ndim > 1:
        # The sink is one more key, which scores by its bias alone and has no value.
        scores = (*q.shape[:3], k.shape[2])
        if causal:
            mask, causal = q.new_ones(scores[2:], dtype=torch.bool).tril(), False
        mask = None if mask is None else pad(mask, (0, 1), value=True)
        bias = q.new_zeros(()) if bias is None else bias
        bias, sinks = torch.cat([bias.expand(scores), sinks.expand(*scores[:3], 1)], -1), None
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    if bias is not None:
        options["bias"] = bias
    if mask is not None:
        options["mask"] = mask
    if sinks is not None:
        options["sinks"] = sinks
    out = attend(q, k, v, scale, options, causal, dropout, "bqh")
    if blind is not None:
        means = v.mean(2).repeat_interleave(q.shape[1] // v.shape[1], 1)
        out.addcmul_(blind.transpose(1, 2).to(out.dtype), means[:, None].to(out.dtype))
    return out


def _needs_gradients(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def _add(bias: Tensor | None, term: Tensor) -> Tensor:
    return term if bias is None else bias + term


# torch.compile runs these while it traces, and keeps what they give.


@torch.compiler.assume_constant_result
def _has_eager(layer: type) -> bool:
    if eager := eagers.find_in_layer(layer):
        _EAGER_OF_LAYER[layer] = eager
    return eager is not None


@torch.compiler.assume_constant_result
def _study(layer: type, eager: Eager | None) -> tuple[Any, ...]:
    return _study_once(layer, eager or _EAGER_OF_LAYER[layer])


@functools.lru_cache(maxsize=1024)
def _study_once(layer: type, eager: Eager) -> tuple[Any, ...]:
    """Whether the function is the usual formula, the inputs that it reads, those of them that the
    formula lacks, its parameters after the mask, and the keywords that may not be dropped."""
    inputs = eagers.find_inputs(eager)
    if inputs is None:
        return False, (), (), (), ()
    unusual = tuple(name for name in inputs if name not in ARGUMENTS and name.isidentifier())
    positions = eager.__code__.co_varnames[5 : eager.__code__.co_argcount]
    in_doubt = tuple(set(loading.find_keywords_in_doubt(layer)) - {*inputs, *ARGUMENTS})
    return True, inputs, unusual, positions, in_doubt


@torch.compiler.assume_constant_result
def _warn_of_eager(layer: type) -> None:
    loading.warn(f"{layer.__name__} has an unusual formula, so it runs its own eager function")


def _get_interface(self: Any, attn_implementation: str, default: Eager) -> Callable[..., Any]:
    """A layer names its eager function only here, so pass it on."""
    found: Callable[..., Any] = _plain_get_interface(self, attn_implementation, default)
    if attn_implementation == loading.NAME:
        return functools.partial(found, eager_function=default)
    return found


_plain_get_interface = AttentionInterface.get_interface
AttentionInterface.get_interface = _get_interface
AttentionInterface.register(loading.NAME, attention_forward)
AttentionMaskInterface.register(loading.NAME, make_mask)
loading.install()
