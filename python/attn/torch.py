"""attn in place of PyTorch's own attention. Importing it also registers the op `attn::call`."""

import math
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn.attention.bias import CausalBias
from torch.overrides import handle_torch_function

from attn import _torch_arguments as arguments
from attn import _torch_nested, _torch_op, _torch_random, _torch_sharding, _variants
from attn._core import Error
from attn._torch_subclasses import find_diagonal, is_distributed, materialize

__all__ = ["scaled_dot_product_attention"]

# A tensor with no axes may be learned.
Scalar: TypeAlias = float | Tensor

_is_autocasting = torch._C._is_any_autocast_enabled
_is_traced_by_dynamo = torch.compiler.is_dynamo_compiling


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: Scalar = 0.0,
    is_causal: bool = False,
    *,
    scale: Scalar | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Takes the place of `torch.nn.functional.scaled_dot_product_attention`.

    Dropout takes its seed from PyTorch's generator, but drops other weights than PyTorch would.
    """
    is_ordinary = (
        type(query) is type(key) is type(value) is Tensor
        and (attn_mask is None or type(attn_mask) is Tensor)
        and (scale is None or type(scale) is float)
        and type(dropout_p) is float
        and type(is_causal) is type(enable_gqa) is bool
        and not (query.is_nested or key.is_nested or value.is_nested)
    )
    if not is_ordinary:
        tensors = query, key, value, attn_mask
        if any(_is_foreign(x) for x in tensors):
            keywords = {"scale": scale, "enable_gqa": enable_gqa}
            return _defer(*tensors, dropout_p, is_causal, **keywords)
        _check_kinds(*tensors, dropout_p, is_causal, scale, enable_gqa)
        if isinstance(dropout_p, Tensor) and _torch_op.is_constant(dropout_p):
            dropout_p = float(dropout_p)  # It may be 0, which draws no seed.

    options: dict[str, Any] = {}
    if attn_mask is not None:
        if not is_ordinary and isinstance(attn_mask, CausalBias):
            if is_causal:
                raise ValueError("attn_mask is a CausalBias, so is_causal must be False")
            attn_mask, is_causal, options = _read_causal_bias(attn_mask, query, key)
        elif is_causal:
            raise Error("pass attn_mask or is_causal, not both; put the causal mask in attn_mask")
        elif query.ndim == 3 and key.ndim == value.ndim == 3 and attn_mask.ndim == 4:
            attn_mask = attn_mask.squeeze(0)  # PyTorch takes these as a batch of one.
    if _is_autocasting():
        query, key, value = map(arguments.autocast, (query, key, value))
        attn_mask = None if attn_mask is None else arguments.autocast(attn_mask)
    arguments.check_types(query, key, value, attn_mask)
    attend_to = _attend_dense if is_ordinary else _attend_any
    return attend_to(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa, options)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: Scalar | None,
    options: dict[str, Any],
    causal: bool,
    dropout: Scalar,
    result_layout: str,
) -> Tensor:
    """Calls a kernel of `_variants.dot_product` on tensors with heads before tokens."""
    if _is_autocasting():
        q, k, v = map(arguments.autocast, (q, k, v))
    if options:
        for name in ("bias", "mask"):
            if name in options:
                options[name] = _like_scores(options[name], k)
    if type(dropout) is not float or dropout != 0:
        _add_dropout(options, dropout, q)
    if type(scale) is not float:
        scale = 1 / math.sqrt(q.shape[-1] or 1) if scale is None else _as_scalar(scale)
    inputs = q, k, v, scale, *options.values()
    causal = True if causal else False  # noqa: SIM210
    if _is_traced_by_dynamo():
        return _torch_op.call_by_key(_find_variant(result_layout, tuple(options), causal), inputs)
    kernel = _variants.dot_product(result_layout, tuple(options), causal)
    return _torch_op.call(kernel, inputs, ())[0]


@torch.compiler.assume_constant_result
def _find_variant(result_layout: str, options: tuple[str, ...], causal: bool) -> str:
    return _variants.dot_product(result_layout, options, causal)._key


def _as_scalar(x: Scalar) -> Scalar:
    if not isinstance(x, Tensor):
        return float(x)
    return x if x.dtype is torch.float64 else x.float()


def _add_dropout(options: dict[str, Any], rate: Scalar, query: Tensor) -> None:
    if not _drops(rate):
        return
    options["rate"] = _as_scalar(rate)
    if not isinstance(rate, Tensor) and rate == 1:
        options["seed"] = 0  # Nothing is left to chance, so the generator stays as it is.
    elif "seed" not in options:
        options["seed"] = _torch_random.draw_seed(query)


def _drops(rate: Scalar) -> bool:
    if type(rate) is not float and isinstance(rate, Tensor):
        return True  # The kernel checks it.
    if rate != 0 and not 0 < rate <= 1:
        raise Error(f"the dropout rate must be from 0 to 1, not {rate}")
    return True if rate != 0 else False  # noqa: SIM210


def _like_scores(x: Tensor, key: Tensor) -> Tensor:
    if x.ndim < 4:
        x = x[(None,) * (4 - x.ndim)]
    return x.expand(-1, -1, -1, key.shape[2]) if x.shape[3] == 1 and key.shape[2] != 1 else x


def _is_foreign(x: Any) -> bool:
    """Whether `x` has its own rules for attention, which only PyTorch's function can follow."""
    is_known = x is None or type(x) is Tensor or (isinstance(x, Tensor) and x.is_nested)
    return not is_known and not is_distributed(x) and arguments.has_own_rules(type(x))


def _defer(*args: Any, **kwargs: Any) -> Tensor:
    if any(isinstance(x, torch.fx.Proxy) for x in args):
        # torch.fx records whichever function it is told of.
        return handle_torch_function(scaled_dot_product_attention, args, *args, **kwargs)
    # The public name may have been set to this stand-in.
    return torch._C._nn.scaled_dot_product_attention(*args, **kwargs)


def _check_kinds(
    query: Any, key: Any, value: Any, mask: Any, rate: Any, causal: Any, scale: Any, grouped: Any
) -> None:
    for name, x in (("query", query), ("key", key), ("value", value)):
        arguments.check_tensor(name, x)
    if mask is not None:
        arguments.check_tensor("attn_mask", mask)
    arguments.check_number("dropout_p", rate)
    if scale is not None:
        arguments.check_number("scale", scale)
    arguments.check_flag("is_causal", causal)
    arguments.check_flag("enable_gqa", grouped)


def _read_causal_bias(
    bias: CausalBias, query: Tensor, key: Tensor
) -> tuple[Tensor | None, bool, dict[str, Any]]:
    """The mask, the causal flag and the options that mean the same as `bias`."""
    diagonal = find_diagonal(bias)
    if diagonal == 0:
        return None, True, {}
    if query.is_nested or (bias.seq_len_q, bias.seq_len_kv) != (query.shape[-2], key.shape[-2]):
        return materialize(bias, query.device), False, {}
    return None, True, {"offset": diagonal}


def _attend_any(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    rate: Scalar,
    causal: bool,
    scale: Scalar | None,
    grouped: bool,
    options: dict[str, Any],
) -> Tensor:
    """Takes nested and distributed tensors apart."""
    tensors = query, key, value, mask
    if query.is_nested or key.is_nested or value.is_nested:
        _torch_nested.check(*tensors)
        if query.layout == torch.jagged:
            return _torch_nested.run_packed(
                lambda q, k, v, spans: _attend_dense(
                    q, k, v, None, rate, False, scale, grouped, spans
                ),
                *tensors[:3],
                causal,
            )
        return _torch_nested.run_each(
            lambda q, k, v: _attend_dense(q, k, v, None, rate, causal, scale, grouped, {}),
            *tensors[:3],
        )
    if not any(is_distributed(x) for x in (*tensors, rate, scale)):
        return _attend_dense(*tensors, rate, causal, scale, grouped, options)

    shape = arguments.find_shape(*tensors, grouped)
    layout = arguments.find_layout(*tensors, _drops(rate))
    seed = _torch_random.draw_seed(query) if _drops(rate) else None

    def attend_part(
        q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: Scalar, scale: Any, part: int
    ) -> Tensor:
        own = options if seed is None else {**options, "seed": seed + part}
        return _attend_dense(q, k, v, mask, rate, causal, scale, grouped, own, layout)

    # The layout's letters stand for the three axes before the last.
    order = [len(shape) - 4 + "bhq".index(letter) for letter in layout]
    order = [*range(len(shape) - 4), *(axis for axis in order if axis >= 0), len(shape) - 1]
    return _torch_sharding.run_attention(attend_part, tensors, (rate, scale), shape, order, causal)


def _attend_dense(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    rate: Scalar,
    causal: bool,
    scale: Scalar | None,
    grouped: bool,
    options: dict[str, Any],
    layout: str | None = None,
) -> Tensor:
    q, k, v = query.shape, key.shape, value.shape
    # Then the kernel takes the tensors as they are, and checks the other sizes.
    fits = (
        len(q) == len(k) == len(v) == 4
        and q[0] == k[0] == v[0]
        and k[1] == v[1]
        and (q[1] == k[1] or (grouped and k[1] > 0))
        and (mask is None or mask.ndim <= 4)
    )
    shape = None if fits else arguments.find_shape(query, key, value, mask, grouped)
    if layout is None:
        is_plain = query.is_contiguous()
        layout = "bhq" if is_plain else arguments.find_layout(query, key, value, mask, _drops(rate))
    if shape is not None:
        query, key, value, mask = _broadcast(query, key, value, mask, shape)
    if mask is not None:
        options = {"mask" if mask.dtype == torch.bool else "bias": mask, **options}
    out = attend(query, key, value, scale, options, causal, rate, layout)
    if layout != "bhq":
        out = out.permute(layout.index("b"), layout.index("h"), layout.index("q"), 3)
    return out if shape is None else out.view(shape)


def _broadcast(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, shape: list[int]
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The tensors with four axes each, for a result of this shape."""
    *batch, heads, _, _ = [1] * (4 - len(shape)) + shape
    q, k, v = (x[(None,) * max(0, 4 - x.ndim)] for x in (query, key, value))
    groups = k.shape[-3] if k.shape[-3] == v.shape[-3] else heads

    def merge_batch(x: Tensor) -> Tensor:
        return x.expand(*batch, -1, -1, -1).flatten(0, -4)

    def fit(x: Tensor, count: int) -> Tensor:
        if x.shape[-3] not in (1, count):
            x = x.repeat_interleave(count // x.shape[-3], -3)
        return merge_batch(x).expand(-1, count, -1, -1)

    if mask is not None and mask.ndim > 3:
        mask = merge_batch(mask)
    return fit(q, heads), fit(k, groups), fit(v, groups), mask
