"""The attention cases in PyTorch: their inputs, their equations and the peers' kernels."""

import functools
from collections.abc import Callable

import torch
import torch._dynamo.config
import torch._functorch.config
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention, noop_mask

from clock import DEVICE
from jobs import Case

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]
Predicate = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
ScoreChange = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]

SDPA_BACKENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
WINDOW = 512
SOFTCAP = 50.0
DOCUMENT_SHARES = (700, 130, 1200, 66, 400, 900, 250, 450)


def indices(count: int) -> Tensor:
    return torch.arange(count, device=DEVICE, dtype=torch.int32)


def make_inputs(case: Case, dtype: torch.dtype) -> list[Tensor]:
    """q, k, v and the result's cotangent: the same in every process."""
    torch.manual_seed(0)
    queries = (case.batch, case.heads, case.queries, case.head_size)
    keys = (case.batch, case.key_heads, case.keys, case.head_size)
    return [
        torch.randn(shape, device=DEVICE, dtype=dtype) for shape in (queries, keys, keys, queries)
    ]


def make_settings(case: Case) -> dict[str, Tensor]:
    """What the variant has besides q, k and v, under its example's names."""

    def full(value: int, *shape: int) -> Tensor:
        return torch.full(shape, value, device=DEVICE, dtype=torch.int32)

    match case.variant:
        case "window":
            return {"width": full(WINDOW)}
        case "prefix":
            return {"prefix": full(case.keys // 4, case.batch)}
        case "document":
            shares = torch.tensor(DOCUMENT_SHARES, device=DEVICE)
            ends = shares.cumsum(0) * case.keys // shares.sum()
            document = torch.bucketize(indices(case.keys), ends, right=True, out_int32=True)
            return {"doc": document.repeat(case.batch, 1)}
        case "alibi":
            return {"slope": torch.exp2(-8.0 * (indices(case.heads) + 1) / case.heads)}
        case "softcap":
            return {"cap": torch.tensor(SOFTCAP, device=DEVICE)}
        case "paged":
            return {"length": full(case.keys, case.batch)}
    return {}


def make_predicate(case: Case) -> Predicate | None:
    match case.variant:
        case "causal" | "alibi" | "softcap":
            return lambda b, h, q, t: t <= q
        case "window":
            return lambda b, h, q, t: (t <= q) & (q - t < WINDOW)
        case "prefix":
            prefix = make_settings(case)["prefix"]
            return lambda b, h, q, t: (t <= q) | (t < prefix[b])
        case "document":
            document = make_settings(case)["doc"][0].clone()
            return lambda b, h, q, t: (t <= q) & (document[q] == document[t])
    return None


def make_score_change(case: Case, by_sigmoid: bool = False) -> ScoreChange | None:
    match case.variant:
        case "alibi":
            slope = make_settings(case)["slope"]
            return lambda score, b, h, q, t: score + slope[h] * (t - q)
        case "softcap" if by_sigmoid:  # The same function, without the cost of an accurate tanh.
            return lambda score, b, h, q, t: SOFTCAP * (2 * torch.sigmoid(2 * score / SOFTCAP) - 1)
        case "softcap":
            return lambda score, b, h, q, t: SOFTCAP * torch.tanh(score / SOFTCAP)
    return None


def count_live_pairs(case: Case) -> int:
    per_head = case.queries * case.keys
    if predicate := make_predicate(case):
        first = indices(1)
        live = predicate(first, first, indices(case.queries)[:, None], indices(case.keys))
        per_head = int(live.sum())
    return case.batch * case.heads * per_head


def relative_error(case: Case, inputs: list[Tensor], out: Tensor) -> float:
    """Compares evenly spaced rows of the first head with the plain equations in f64.

    The error is the worse of two, each over the result's own size: the largest, and the norm.
    """
    q, k, v = (tensor[0, 0].double() for tensor in inputs[:3])
    rows = indices(case.queries)[:: max(1, case.queries // 100)]
    position = (indices(1), indices(1), rows[:, None], indices(case.keys))
    scores = q[rows] @ k.T * case.head_size**-0.5
    if change := make_score_change(case):
        scores = change(scores, *position)
    if predicate := make_predicate(case):
        scores = scores.masked_fill(~predicate(*position), -torch.inf)
    expected = scores.softmax(-1) @ v
    error = out[0, 0, rows] - expected
    largest, norm = error.abs().max() / expected.abs().max(), error.norm() / expected.norm()
    return float(torch.maximum(largest, norm))


def make_sdpa(case: Case, peer: str) -> Attention:
    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(SDPA_BACKENDS[peer]):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=case.variant == "causal", enable_gqa=q.size(1) != k.size(1)
            )

    return attend


def make_flex(case: Case, peer: str) -> Attention:
    # One process holds many compiled cases.
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1000
    # The backward pass is timed by repeating it, so it must not overwrite what was saved for it.
    torch._functorch.config.donated_buffer = False
    block_mask = None
    # Decoding a small batch is many times slower without a mask, even one that keeps every key.
    if predicate := noop_mask if case.decodes else make_predicate(case):
        block_mask = create_block_mask(predicate, None, None, case.queries, case.keys, DEVICE)
    mode = "max-autotune-no-cudagraphs" if peer == "flex_autotuned" else None
    return functools.partial(
        torch.compile(flex_attention, dynamic=False, fullgraph=True, mode=mode),
        score_mod=make_score_change(case, by_sigmoid=peer == "flex_sigmoid"),
        block_mask=block_mask,
        enable_gqa=case.heads != case.key_heads,
    )


def fold_heads(attend: Attention) -> Attention:
    """Presents the heads that share a key head as queries of one head."""
    return lambda q, k, v: attend(q.view(*k.shape[:2], -1, q.size(3)), k, v).reshape(q.shape)


def make_peer(case: Case, peer: str) -> Attention:
    if peer.startswith("flex"):
        return make_flex(case, peer)
    attend = make_sdpa(case, peer.removesuffix("_folded"))
    return fold_heads(attend) if peer.endswith("_folded") else attend


def bind_peer(attend: Attention, inputs: list[Tensor], part: str) -> Callable[[], list[Tensor]]:
    """A call that gives the result and, unless `part` is "forward", the three gradients."""
    *operands, cotangent = inputs
    if part == "forward":
        return lambda: [attend(*operands)]
    leaves = [tensor.detach().requires_grad_() for tensor in operands]
    saved = attend(*leaves) if part == "backward" else None

    def call() -> list[Tensor]:
        out = attend(*leaves) if saved is None else saved
        kept = saved is not None
        return [out.detach(), *torch.autograd.grad(out, leaves, cotangent, retain_graph=kept)]

    return call


def name_inputs(case: Case, inputs: list[Tensor]) -> dict[str, Tensor]:
    """The inputs of the case's example. A paged cache has its pages shuffled."""
    named = dict(zip(("q", "k", "v", "d_out"), inputs, strict=True)) | make_settings(case)
    named["d_lse"] = torch.zeros(inputs[0].shape[:3], device=DEVICE)
    if case.variant == "paged":
        order = torch.randperm(case.batch * case.keys // case.page_size, device=DEVICE)
        for name in "kv":
            pages = named[name].unflatten(2, (-1, case.page_size)).transpose(1, 2).flatten(0, 1)
            named[name] = pages[order.argsort()].contiguous()
        named["pages"] = order.view(case.batch, -1).int()
    return named
