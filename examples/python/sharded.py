"""Causal attention over keys that are spread across processes.

    torchrun --standalone --nproc-per-node=2 examples/python/sharded.py

Each rank attends to its own keys. The partial results are then averaged with weights that are a
softmax of their log-sum-exps, so no rank ever sees another's keys or values.
"""

import torch
import torch.distributed as dist

import attn


@attn.kernel(q="float[B,H,Q,D]", k="float[B,H,T,D]", v="float[B,H,T,E]", start="i64")
def partial(
    q: attn.Value, k: attn.Value, v: attn.Value, start: attn.Value
) -> dict[str, attn.Result]:
    s = attn.einsum("bhqd,bhtd->bhqt", q, k) / attn.sqrt(q.shape[-1])
    (p,), lse = attn.joint_softmax(attn.mask(s, lambda i, j: start + j <= i))
    return {"out": (attn.einsum("bhqt,bhte->bhqe", p, v), "f32"), "lse": (lse, "f32")}


@attn.kernel(outs="float[R,B,H,Q,E]", lses="float[R,B,H,Q]")
def merge(outs: attn.Value, lses: attn.Value) -> attn.Value:
    # A query that sees none of a rank's keys has a log-sum-exp of -inf there, so a weight of 0.
    return attn.einsum("rbhq,rbhqe->bhqe", attn.softmax(lses, 0), outs)


def gather(x: torch.Tensor) -> torch.Tensor:
    parts = [torch.empty_like(x) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, x)
    return torch.stack(parts)


def main() -> None:
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    # Every rank makes all the data, so that it can check its answer.
    torch.manual_seed(0)
    tokens = 1000
    q, k, v = torch.randn(3, 1, 4, tokens, 64)

    mine = slice(tokens * rank // ranks, tokens * (rank + 1) // ranks)
    out, lse = partial(q, k[:, :, mine], v[:, :, mine], mine.start)
    merged = merge(gather(out), gather(lse))

    whole = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(merged, whole)
    print(f"rank {rank} matches the unsharded result to {(merged - whole).abs().max():.1e}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
