#!/usr/bin/env python3
"""Times PyTorch's attention kernels on a GPU, with the card's matmul and memory ceilings.

Writes one JSON object per line, as each figure arrives. docs/gpu-peers.md explains the method.
"""

import argparse
import datetime
import functools
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import torch._functorch.config
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention, noop_mask

Figures = dict[str, Any]
Attention = Callable[[Tensor, Tensor, Tensor], Tensor]
Predicate = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
ScoreChange = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]

SDPA_BACKENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
SDPA_VARIANTS = ("dense", "causal", "decode")
VARIANTS = (*SDPA_VARIANTS, "window", "document", "alibi", "softcap", "softcap_sigmoid", "prefix")
TOKENS_PER_BATCH = 16384
MODEL_WIDTH = 2048
DECODE_BATCHES_AND_KEYS = ((4, 8192), (32, 8192), (128, 1024), (1, 131072))
WINDOW = 512
SOFTCAP = 50.0
DOCUMENT_SHARES = (700, 130, 1200, 66, 400, 900, 250, 450)
WARM_CALLS = 10
TIMED_CALLS = 40
TOLERANCE = 1e-2


@dataclass(frozen=True)
class Case:
    variant: str
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    head_size: int


def list_cases(variants: list[str], head_sizes: list[int], lengths: list[int]) -> Iterator[Case]:
    for variant, size in itertools.product(variants, head_sizes):
        if variant == "decode":
            for batch, keys in DECODE_BATCHES_AND_KEYS:
                yield Case(variant, batch, 32, 8, 1, keys, size)
        else:
            heads = MODEL_WIDTH // size
            for length in lengths:
                batch = max(1, TOKENS_PER_BATCH // length)
                yield Case(variant, batch, heads, heads, length, length, size)


def indices(count: int) -> Tensor:
    return torch.arange(count, device="cuda", dtype=torch.int32)


def random_tensor(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def make_inputs(case: Case) -> list[Tensor]:
    q = random_tensor(case.batch, case.heads, case.queries, case.head_size)
    k = random_tensor(case.batch, case.key_heads, case.keys, case.head_size)
    return [q, k, torch.randn_like(k)]


def make_predicate(case: Case) -> Predicate | None:
    match case.variant:
        case "causal" | "alibi" | "softcap" | "softcap_sigmoid":
            return lambda b, h, q, t: t <= q
        case "window":
            return lambda b, h, q, t: (t <= q) & (q - t < WINDOW)
        case "prefix":
            prefix = torch.full((case.batch,), case.keys // 4, device="cuda", dtype=torch.int32)
            return lambda b, h, q, t: (t <= q) | (t < prefix[b])
        case "document":
            shares = torch.tensor(DOCUMENT_SHARES, device="cuda")
            ends = shares.cumsum(0) * case.keys // shares.sum()
            document = torch.bucketize(indices(case.keys), ends, right=True, out_int32=True)
            return lambda b, h, q, t: (t <= q) & (document[q] == document[t])
    return None


def make_score_change(case: Case) -> ScoreChange | None:
    match case.variant:
        case "alibi":
            slope = torch.exp2(-8.0 * (indices(case.heads) + 1) / case.heads)
            return lambda score, b, h, q, t: score + slope[h] * (t - q)
        case "softcap":
            return lambda score, b, h, q, t: SOFTCAP * torch.tanh(score / SOFTCAP)
        case "softcap_sigmoid":  # The same function, without the cost of an accurate tanh.
            return lambda score, b, h, q, t: SOFTCAP * (2 * torch.sigmoid(2 * score / SOFTCAP) - 1)
    return None


def count_live_pairs(case: Case) -> int:
    per_head = case.queries * case.keys
    if predicate := make_predicate(case):
        first = indices(1)
        live = predicate(first, first, indices(case.queries)[:, None], indices(case.keys))
        per_head = int(live.sum())
    return case.batch * case.heads * per_head


def relative_error(case: Case, inputs: list[Tensor], out: Tensor) -> float:
    """Compares evenly spaced rows of the first head with the plain equations in f64."""
    q, k, v = (tensor[0, 0].double() for tensor in inputs)
    rows = indices(case.queries)[:: max(1, case.queries // 100)]
    position = (indices(1), indices(1), rows[:, None], indices(case.keys))
    scores = q[rows] @ k.T * case.head_size**-0.5
    if change := make_score_change(case):
        scores = change(scores, *position)
    if predicate := make_predicate(case):
        scores = scores.masked_fill(~predicate(*position), -torch.inf)
    expected = scores.softmax(-1) @ v
    return float((out[0, 0, rows] - expected).norm() / expected.norm())


def make_sdpa(case: Case, peer: str) -> Attention:
    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(SDPA_BACKENDS[peer]):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=case.variant == "causal", enable_gqa=q.size(1) != k.size(1)
            )

    return attend


def make_flex(case: Case, autotune: bool) -> Attention:
    torch.compiler.reset()
    # The backward pass is timed by repeating it, so it must not overwrite what was saved for it.
    torch._functorch.config.donated_buffer = False
    block_mask = None
    # Decoding a small batch is many times slower without a mask, even one that keeps every key.
    if predicate := noop_mask if case.variant == "decode" else make_predicate(case):
        block_mask = create_block_mask(predicate, None, None, case.queries, case.keys, "cuda")
    mode = "max-autotune-no-cudagraphs" if autotune else None
    return functools.partial(
        torch.compile(flex_attention, dynamic=False, fullgraph=True, mode=mode),
        score_mod=make_score_change(case),
        block_mask=block_mask,
        enable_gqa=case.heads != case.key_heads,
    )


def fold_heads(attend: Attention) -> Attention:
    """Presents the heads that share a key head as queries of one head."""
    return lambda q, k, v: attend(q.view(*k.shape[:2], -1, q.size(3)), k, v).reshape(q.shape)


def list_peers(case: Case, autotune: bool) -> Iterator[tuple[str, Attention]]:
    if case.variant in SDPA_VARIANTS:
        for peer in SDPA_BACKENDS:
            yield peer, make_sdpa(case, peer)
            if case.variant == "decode":
                yield f"{peer}_folded", fold_heads(make_sdpa(case, peer))
    yield "flex_autotuned" if autotune else "flex", make_flex(case, autotune)


def make_backward(attend: Attention, inputs: list[Tensor]) -> Callable[[], object]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = attend(*leaves)
    cotangent = torch.randn_like(out)
    return lambda: torch.autograd.grad(out, leaves, cotangent, retain_graph=True)


def time_calls(call: Callable[[], object], unit: str, work: float) -> Figures:
    """Gives the device time of a call, and `work` (flops or bytes) per second in units of 1e12."""
    larger_than_l2 = torch.ones(32 << 20, device="cuda")
    for _ in range(WARM_CALLS):
        call()
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(TIMED_CALLS)]
    # Stall the stream while the host queues the calls, so that no span includes launch overhead.
    torch.cuda._sleep(50_000_000)
    for start, end in spans:
        larger_than_l2.sum()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    low, median, high = statistics.quantiles(start.elapsed_time(end) for start, end in spans)
    return {"median_ms": median, "spread": (high - low) / median, unit: work / median / 1e9}


def time_peer(case: Case, attend: Attention, inputs: list[Tensor]) -> Iterator[Figures]:
    error = relative_error(case, inputs, attend(*inputs))
    if not error < TOLERANCE:
        raise RuntimeError(f"wrong result: relative error {error}")
    forward = functools.partial(attend, *inputs)
    checked = {"pass": "forward", "error": error}
    if case.variant == "decode":
        yield checked | time_calls(forward, "tb_per_s", inputs[1].nbytes + inputs[2].nbytes)
        return
    products = count_live_pairs(case) * case.head_size
    yield checked | time_calls(forward, "tflops", 4 * products)
    yield {"pass": "backward"} | time_calls(make_backward(attend, inputs), "tflops", 10 * products)


def time_case(case: Case, autotune: bool) -> Iterator[Figures]:
    inputs = make_inputs(case)
    for peer, attend in list_peers(case, autotune):
        label = asdict(case) | {"peer": peer}
        try:
            for figures in time_peer(case, attend, inputs):
                yield label | figures
        except RuntimeError as failure:  # Not every peer supports every shape.
            yield label | {"failure": str(failure)[:300]}


def time_ceilings() -> Iterator[Figures]:
    size = 8192
    a, b = random_tensor(size, size), random_tensor(size, size)
    yield {"ceiling": "matmul"} | time_calls(lambda: a @ b.T, "tflops", 2 * size**3)
    source = torch.randn(1 << 29, device="cuda")
    copy = functools.partial(torch.empty_like(source).copy_, source)
    yield {"ceiling": "copy"} | time_calls(copy, "tb_per_s", 2 * source.nbytes)
    yield {"ceiling": "read"} | time_calls(source.sum, "tb_per_s", source.nbytes)


def compile_flex(case: Case) -> None:
    attend, inputs = make_flex(case, autotune=False), make_inputs(case)
    attend(*inputs)
    if case.variant != "decode":
        make_backward(attend, inputs)()
    torch.cuda.empty_cache()


def fill_compile_cache(cases: list[Case], jobs: int) -> None:
    """Compiles in parallel before any timing. A case that fails here is reported when timed."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for case in cases:
            pool.submit(compile_flex, case)


def describe_machine() -> Figures:
    query = ["nvidia-smi", "--query-gpu=driver_version,power.limit", "--format=csv,noheader"]
    return {
        "card": torch.cuda.get_device_name(),
        "driver_and_power_limit": subprocess.check_output(query, text=True).splitlines()[0],
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
        "date": datetime.date.today().isoformat(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON lines file to write")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--head-sizes", nargs="+", type=int, default=[64, 128, 256])
    parser.add_argument("--lengths", nargs="+", type=int, default=[1024, 4096, 16384])
    parser.add_argument("--jobs", type=int, default=8, help="processes that compile FlexAttention")
    parser.add_argument("--autotune", action="store_true", help="let FlexAttention search tilings")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    cases = list(list_cases(args.variants, args.head_sizes, args.lengths))
    with args.output.open("w") as output:
        if not args.autotune:  # A search times its candidates, so it needs the card to itself.
            fill_compile_cache(cases, args.jobs)
        timings = (time_case(case, args.autotune) for case in cases)
        for figures in itertools.chain([describe_machine()], time_ceilings(), *timings):
            print(json.dumps(figures), file=output, flush=True)


if __name__ == "__main__":
    main()
