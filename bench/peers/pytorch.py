"""PyTorch's SDPA, FlexAttention and matrix product, and formulas for what those cannot express."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

import masks
from contender import Contender, Way
from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.torch_arrays import to_numpy, to_torch
from tensors import Tensors, aligned
from torch_research import EAGER_ONLY, FORMULAS, FUSED, Formula

VERSION = torch.__version__

torch.set_grad_enabled(False)


def contender(call: Callable[[], torch.Tensor], *shape: int) -> Contender:
    return Contender(call, lambda out: {"out": to_numpy(out).reshape(shape)})


def matmul(example: str, inputs: Tensors) -> Iterator[Way]:
    x, w = to_torch(inputs["x"]), to_torch(inputs["w"])
    out = x @ w
    call = partial(torch.matmul, x, w, out=out)
    yield Way("matmul", partial(contender, call, *out.shape), is_fused=True)


def bind(forward: Formula, inputs: Tensors, names: Sequence[str]) -> Contender:
    """Calls `forward` with the named inputs. With `d_out`, also finds the floats' gradients."""
    arguments = {name: to_torch(inputs[name]) for name in names}
    if "d_out" not in inputs:
        return Contender(partial(forward, **arguments), lambda out: {"out": to_numpy(out)})
    leaves = {name: x.requires_grad_() for name, x in arguments.items() if x.is_floating_point()}
    d_out = to_torch(inputs["d_out"])

    def step() -> tuple[torch.Tensor, ...]:
        with torch.enable_grad():
            out = forward(**arguments)
            return out.detach(), *torch.autograd.grad(out, list(leaves.values()), d_out)

    def convert(values: tuple[torch.Tensor, ...]) -> Tensors:
        labels = ["out", *(f"d_{name}" for name in leaves)]
        return {label: x.numpy() for label, x in zip(labels, values, strict=True)}

    return Contender(step, convert)


def train(example: str, inputs: Tensors) -> Iterator[Way]:
    torch.compiler.reset()
    names = [name for name in ("q", "k", "v", "table") if name in inputs]
    position = torch.arange(inputs["q"].shape[2])
    distance = position - position[:, None] + len(position) - 1
    rate = float(inputs.get("rate", 0))

    def attend(table: torch.Tensor | None = None, **qkv: torch.Tensor) -> torch.Tensor:
        bias = None if table is None else table[:, distance]
        return scaled_dot_product_attention(*qkv.values(), bias, rate, is_causal=bias is None)

    # With dropout, or a bias that has a gradient, SDPA stores the scores.
    is_fused = example == "causal"
    yield Way("eager", partial(bind, attend, inputs, names), is_fused)
    if not is_fused:
        compiled = torch.compile(attend, dynamic=False)
        yield Way("compiled", partial(bind, compiled, inputs, names), is_fused)


def offer_formulas(example: str, inputs: Tensors, compiles: bool) -> Iterator[Way]:
    # As attn does: most of stick-breaking's weights underflow. Threads that start later inherit it.
    torch.set_flush_denormal(True)
    names = [name for name in inputs if name != "d_out"]
    for formula in FORMULAS[example.removeprefix("research/")]:
        if not (compiles and formula in EAGER_ONLY):
            forward = torch.compile(formula, dynamic=False, fullgraph=True) if compiles else formula
            prepare = partial(bind, forward, inputs, names)
            yield Way(formula.__name__, prepare, formula in FUSED)


eager = partial(offer_formulas, compiles=False)
inductor = partial(offer_formulas, compiles=True)


def gather_pages(inputs: Tensors) -> Contender:
    q, k, v = (to_torch(inputs[name]) for name in "qkv")
    folded = (len(q), k.shape[1], -1, q.shape[3])
    rows = to_torch(inputs["pages"])[:, None] * k.shape[1] + torch.arange(k.shape[1])[:, None]

    def gather(pool: torch.Tensor) -> torch.Tensor:
        return pool.flatten(0, 1).index_select(0, rows.flatten()).view(folded)

    return contender(
        lambda: scaled_dot_product_attention(q.view(folded), gather(k), gather(v)), *q.shape
    )


def flash_attention(core: Core) -> Bound:
    bias = None if core.bias is None else to_torch(aligned(core.bias))
    operands = [*map(to_torch, core.by_head()), bias]
    options = {"is_causal": core.causal, "enable_gqa": "grouped" in core.needs}
    return Bound(partial(scaled_dot_product_attention, *operands, **options), to_numpy)


KERNELS = [
    Kernel("flash", "f32 bf16 f16 causal bidirectional more_queries grouped bias", flash_attention)
]


def sdpa(example: str, inputs: Tensors) -> Iterator[Way]:
    if "d_out" in inputs:
        yield from train(example, inputs)
    elif example == "paged":
        yield Way("pages gathered", partial(gather_pages, inputs), is_fused=False)
    else:
        yield from offer(KERNELS, example, inputs)


def score_mod(example: str, inputs: dict[str, torch.Tensor]) -> Callable[..., Any] | None:
    if example == "alibi":
        slope, past = inputs["slope"], masks.count_past_keys(inputs)
        return lambda score, b, h, q, t: score + slope[h] * (t - q - past)
    if example == "softcap":
        cap = float(inputs["cap"])
        return lambda score, b, h, q, t: cap * torch.tanh(score / cap)
    return None


def flex(example: str, inputs: Tensors) -> Iterator[Way]:
    torch.compiler.reset()  # After a few shapes it would give up compiling.
    tensors = {name: to_torch(array) for name, array in inputs.items()}
    q, k, v = (tensors[name] for name in "qkv")
    attend = partial(
        torch.compile(flex_attention, dynamic=False),
        *(q, k, v, score_mod(example, tensors)),
        enable_gqa=q.shape[1] != k.shape[1],
    )
    sees = masks.predicate(example, tensors)

    def prepare(block_size: int) -> Contender:
        sizes = q.shape[0], None, q.shape[2], k.shape[2]
        blocks = sees and create_block_mask(sees, *sizes, "cpu", BLOCK_SIZE=block_size)
        return contender(partial(attend, block_mask=blocks), *q.shape)

    for block_size in (64, 128) if sees else (128,):
        yield Way(f"blocks of {block_size}", partial(prepare, block_size), is_fused=True)
