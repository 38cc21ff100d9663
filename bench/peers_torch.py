"""PyTorch's SDPA, FlexAttention and matrix product. Building masks is not timed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

import masks
from contender import Contender
from tensors import BF16, Array, Tensors

torch.set_grad_enabled(False)


def to_torch(array: Array) -> torch.Tensor:
    if array.dtype == BF16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def contender(call: Callable[[], torch.Tensor], *shape: int) -> Contender:
    return Contender(call, lambda out: {"out": out.float().reshape(shape).numpy()})


def matmul(example: str, inputs: Tensors) -> Iterator[Contender]:
    x, w = to_torch(inputs["x"]), to_torch(inputs["w"])
    out = x @ w
    yield contender(partial(torch.matmul, x, w, out=out), *out.shape)


def train(example: str, inputs: Tensors) -> Iterator[Contender]:
    torch.compiler.reset()
    names = [name for name in ("q", "k", "v", "table") if name in inputs]
    leaves = [to_torch(inputs[name]).requires_grad_() for name in names]
    d_out, position = to_torch(inputs["d_out"]), torch.arange(inputs["q"].shape[2])
    distance = position - position[:, None] + len(position) - 1
    rate = float(inputs.get("rate", 0))

    def attend(*tensors: torch.Tensor) -> torch.Tensor:
        bias = tensors[3][:, distance] if example == "rel_bias" else None
        return scaled_dot_product_attention(*tensors[:3], bias, rate, is_causal=bias is None)

    def step(forward: Callable[..., torch.Tensor]) -> tuple[torch.Tensor, ...]:
        with torch.enable_grad():
            out = forward(*leaves)
            return out.detach(), *torch.autograd.grad(out, leaves, d_out)

    def convert(values: tuple[torch.Tensor, ...]) -> Tensors:
        labels = ["out", *(f"d_{name}" for name in names)]
        return {label: x.numpy() for label, x in zip(labels, values, strict=True)}

    yield Contender(partial(step, attend), convert)
    if example != "causal":  # Stored scores leave a compiler something to fuse.
        yield Contender(partial(step, torch.compile(attend, dynamic=False)), convert)


def gather_pages(inputs: Tensors) -> Iterator[Contender]:
    q, k, v = (to_torch(inputs[name]) for name in "qkv")
    folded = (len(q), k.shape[1], -1, q.shape[3])
    rows = to_torch(inputs["pages"])[:, None] * k.shape[1] + torch.arange(k.shape[1])[:, None]

    def gather(pool: torch.Tensor) -> torch.Tensor:
        return pool.flatten(0, 1).index_select(0, rows.flatten()).view(folded)

    yield contender(
        lambda: scaled_dot_product_attention(q.view(folded), gather(k), gather(v)), *q.shape
    )


def sdpa(example: str, inputs: Tensors) -> Iterator[Contender]:
    if "d_out" in inputs:
        yield from train(example, inputs)
        return
    if example == "paged":
        yield from gather_pages(inputs)
        return
    keys, values, bias = masks.trim(example, inputs)
    q, k, v = map(to_torch, (inputs["q"], keys, values))
    mask = (
        None if bias is None else to_torch(bias).to(torch.float32 if "slope" in inputs else q.dtype)
    )
    batch, heads, queries, size = q.shape
    groups, is_causal = k.shape[1], masks.is_square_causal(example, inputs)
    attend = partial(scaled_dot_product_attention, is_causal=is_causal, enable_gqa=heads != groups)
    yield contender(partial(attend, q, k, v, mask), *q.shape)
    if heads != groups and not is_causal:
        # The heads that share keys can be more queries of one head.
        if mask is not None:
            kinds = groups if mask.shape[1] > 1 else 1
            mask = mask.expand(-1, kinds * heads // groups, queries, -1)
            mask = mask.reshape(len(mask), kinds, -1, k.shape[2])
        folded = q.reshape(batch, groups, -1, size)
        yield contender(partial(scaled_dot_product_attention, folded, k, v, mask), *q.shape)


def score_mod(example: str, inputs: dict[str, torch.Tensor]) -> Callable[..., Any] | None:
    if example == "alibi":
        slope, past = inputs["slope"], masks.count_past_keys(inputs)
        return lambda score, b, h, q, t: score + slope[h] * (t - q - past)
    if example == "softcap":
        cap = float(inputs["cap"])
        return lambda score, b, h, q, t: cap * torch.tanh(score / cap)
    return None


def flex(example: str, inputs: Tensors) -> Iterator[Contender]:
    torch.compiler.reset()  # After a few shapes it would give up compiling.
    tensors = {name: to_torch(array) for name, array in inputs.items()}
    q, k, v = (tensors[name] for name in "qkv")
    attend = partial(
        torch.compile(flex_attention, dynamic=False),
        *(q, k, v, score_mod(example, tensors)),
        enable_gqa=q.shape[1] != k.shape[1],
    )
    sees = masks.predicate(example, tensors)
    if sees is None:
        yield contender(attend, *q.shape)
        return
    for block_size in (64, 128):
        blocks = create_block_mask(
            sees, q.shape[0], None, q.shape[2], k.shape[2], "cpu", BLOCK_SIZE=block_size
        )
        yield contender(partial(attend, block_mask=blocks), *q.shape)
