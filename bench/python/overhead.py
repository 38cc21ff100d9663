"""Times whole calls that have next to nothing to compute."""

import timeit
from pathlib import Path

import numpy as np
import torch

import attn
import attn.torch


def main() -> None:
    kernel = attn.load(Path(__file__).parents[2] / "examples/causal.mlir")
    a = np.ones((1, 1, 1, 16), np.float32)
    t = torch.from_numpy(a)
    learned = t.clone().requires_grad_()
    calls = {
        "NumPy": lambda: kernel(a, a, a),
        "NumPy, by name": lambda: kernel(q=a, k=a, v=a),
        "PyTorch": lambda: kernel(t, t, t),
        "PyTorch, recorded by autograd": lambda: kernel(learned, t, t),
        "attn's scaled_dot_product_attention": lambda: attn.torch.scaled_dot_product_attention(
            t, t, t
        ),
        "PyTorch's own": lambda: torch.nn.functional.scaled_dot_product_attention(t, t, t),
    }
    rounds = [
        {name: timeit.timeit(call, number=200) for name, call in calls.items()} for _ in range(200)
    ]
    for name in calls:
        print(f"{min(each[name] for each in rounds) / 200 * 1e6:5.1f} µs  {name}")


if __name__ == "__main__":
    main()
