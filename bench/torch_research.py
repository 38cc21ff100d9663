"""The examples of examples/research in PyTorch, written for speed.

Each function takes its example's inputs by name and returns its result.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import torch
import torch.nn.functional as F

Tensor: TypeAlias = torch.Tensor
Formula: TypeAlias = Callable[..., Tensor]


@cache
def causal_bias(tokens: int, strict: bool = False, keys_reversed: bool = False) -> Tensor:
    """Adding it costs the backward pass nothing, unlike `masked_fill`."""
    bias = torch.full((tokens, tokens), -math.inf).triu(0 if strict else 1)
    return bias.flip(1) if keys_reversed else bias


@cache
def clip_offsets(tokens: int, reach: int) -> Tensor:
    position = torch.arange(tokens)
    return (position - position[:, None]).clamp(-reach, reach) + reach


def score(q: Tensor, k: Tensor) -> Tensor:
    return q / math.sqrt(q.shape[-1]) @ k.mT


def hide_future(scores: Tensor) -> Tensor:
    return scores.add_(causal_bias(scores.shape[-1]))


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    """SDPA has no fused kernel for a bias with a gradient, and its fallback makes extra passes."""
    if bias.requires_grad:
        return score(q, k).add_(bias).softmax(-1) @ v
    return F.scaled_dot_product_attention(q, k, v, bias)


def score_backwards(q: Tensor, k: Tensor, strict: bool) -> Tensor:
    """Causal scores with the last key first, so that a reverse `cumsum` need not flip them."""
    return score(q, k.flip(2)).add_(causal_bias(k.shape[2], strict, keys_reversed=True))


def stick_breaking(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    z = score_backwards(q, k, strict=True)
    return (z - F.softplus(z).cumsum(-1)).exp_() @ v.flip(2)


def cope(q: Tensor, k: Tensor, v: Tensor, embeddings: Tensor) -> Tensor:
    z = score_backwards(q, k, strict=False)
    position = z.sigmoid().cumsum(-1).clamp(max=len(embeddings) - 1)
    below = position.long()
    bias = q @ embeddings.T
    slope = bias.diff(append=bias[..., -1:])
    z = (z + bias.gather(-1, below)).addcmul_(position.frac(), slope.gather(-1, below))
    return z.softmax(-1) @ v.flip(2)


def mix_heads(x: Tensor, matrix: Tensor) -> Tensor:
    return torch.bmm(matrix.T.expand(len(x), -1, -1), x.flatten(2)).view_as(x)


def talking_heads(
    q: Tensor, k: Tensor, v: Tensor, mix_scores: Tensor, mix_weights: Tensor
) -> Tensor:
    z = mix_heads(score(q, k), mix_scores) + causal_bias(k.shape[2])
    return mix_heads(z.softmax(-1), mix_weights) @ v


def multi_token(q: Tensor, k: Tensor, v: Tensor, taps: Tensor) -> Tensor:
    z = F.conv2d(score(q, k).tril_(), taps[:, None], padding=2, groups=len(taps))
    return (z[:, :, :-2] + causal_bias(k.shape[2])).softmax(-1) @ v


def transformer_xl(
    q: Tensor, k: Tensor, v: Tensor, distances: Tensor, content_bias: Tensor, distance_bias: Tensor
) -> Tensor:
    """The skew trick: rows of T + 1 scores, read as rows of T, each shift by one more."""
    tokens = k.shape[2]
    wide = score(q + distance_bias, F.pad(distances.flip(1), (0, 0, 1, 0)))
    skewed = wide.flatten(2)[..., tokens:].unflatten(2, (tokens, tokens))
    return attend(q + content_bias, k, v, skewed + causal_bias(tokens))


def shaw(q: Tensor, k: Tensor, v: Tensor, rel_k: Tensor, rel_v: Tensor) -> Tensor:
    """The weights are summed by offset, so no vector is stored for each query and key."""
    offset = clip_offsets(k.shape[2], len(rel_k) // 2).expand(*q.shape[:3], -1)
    by_offset = score(q, rel_k)
    p = score(q, k).add_(by_offset.gather(-1, offset)).softmax(-1)
    return p @ v + torch.zeros_like(by_offset).scatter_add_(-1, offset, p) @ rel_v


def l2_direct(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A softmax ignores |q|^2, and q.k - |k|^2 / 2 is a product with one more feature."""
    keys = torch.cat([k, k.square().sum(-1, keepdim=True) / -2], -1)
    # The fused kernel needs values as wide as the keys.
    queries, values = (F.pad(x, (0, 1), value=1) for x in (q, v))
    scale = 1 / math.sqrt(q.shape[-1])
    out = F.scaled_dot_product_attention(queries, keys, values, is_causal=True, scale=scale)
    return out[..., :-1]


def newton_step(z: Tensor, guess: Tensor) -> Tensor:
    excess = (z - guess).relu_()
    count = excess.detach().sign().sum(-1, keepdim=True)
    return guess + (excess.sum(-1, keepdim=True) - 1) / count


def sparsemax_by_newton(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    z = hide_future(score(q, k))
    guess = z.detach().amax(-1, keepdim=True) - 1
    for _ in range(7):
        guess = newton_step(z.detach(), guess)
    return (z - newton_step(z, guess)).relu_() @ v


def sparsemax_by_sorting(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Sorts only the largest scores, and more of them if a row's weights need more."""
    z, kept = hide_future(score(q, k)), 32
    while True:
        top = z.topk(min(kept, z.shape[-1])).values
        threshold = ((top.cumsum(-1) - 1) / torch.arange(1, top.shape[-1] + 1)).amax(-1, True)
        if kept >= z.shape[-1] or (top[..., -1:] <= threshold).all():
            return (z - threshold).relu_() @ v
        kept *= 2


def graphormer_by_gather(
    q: Tensor, k: Tensor, v: Tensor, table: Tensor, path: Tensor, length: Tensor
) -> Tensor:
    """Hops past the end of a path read a zero after the table's last kind."""
    heads, hops, kinds = table.shape
    rows = F.pad(table, (0, 1)).expand(len(q), -1, -1, -1)

    def read(hop: int) -> Tensor:
        kind = torch.where(hop < length, path[..., hop], kinds).long()
        return rows[:, :, hop].gather(-1, kind.view(len(q), 1, -1).expand(-1, heads, -1))

    total = read(0)
    for hop in range(1, hops):
        total += read(hop)
    return attend(q, k, v, total.unflatten(2, length.shape[1:]) / length.clamp(min=1)[:, None])


def graphormer_by_product(
    q: Tensor, k: Tensor, v: Tensor, table: Tensor, path: Tensor, length: Tensor
) -> Tensor:
    """With few kinds of edge, the bias is the table times a one-hot code of each path."""
    _, hops, kinds = table.shape
    share = (torch.arange(hops) < length[..., None]) / length.clamp(min=1)[..., None]
    code = torch.zeros(*path.shape, kinds).scatter_(-1, path[..., None].long(), share[..., None])
    bias = torch.bmm(
        table.flatten(1).expand(len(q), -1, -1), code.view(len(q), -1, hops * kinds).mT
    )
    return attend(q, k, v, bias.unflatten(2, length.shape[1:]))


def linear_ce(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x, w), labels, reduction="none")


def infonce(x: Tensor, y: Tensor, scale: Tensor) -> Tensor:
    logits, labels = scale * x @ y.T, torch.arange(len(x))
    # A leading axis makes the rows the classes, with no transposed copy.
    return (F.cross_entropy(logits, labels) + F.cross_entropy(logits[None], labels[None])) / 2


FORMULAS: dict[str, list[Formula]] = {
    "stick_breaking": [stick_breaking],
    "cope": [cope],
    "talking_heads": [talking_heads],
    "multi_token": [multi_token],
    "transformer_xl": [transformer_xl],
    "shaw": [shaw],
    "l2_direct": [l2_direct],
    "sparsemax": [sparsemax_by_newton, sparsemax_by_sorting],
    "graphormer_edge": [graphormer_by_gather, graphormer_by_product],
    "linear_ce": [linear_ce],
    "infonce": [infonce],
}
# Inductor leaves `topk` to the eager kernel, and cannot trace a loop that depends on the data.
EAGER_ONLY = (sparsemax_by_sorting,)
# These store no scores.
FUSED = (l2_direct,)
