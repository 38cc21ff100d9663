"""Each of examples/research agrees with the PyTorch formulas that the benchmark times beside it."""

import pytest
import torch
from common import ROOT, assert_close, example

from torch_research import FORMULAS

B, H, T, D, E, N = 2, 3, 37, 9, 5, 7
SHAPES = {
    "q": (B, H, T, D),
    "k": (B, H, T, D),
    "v": (B, H, T, E),
    "embeddings": (N, D),
    "mix_scores": (H, H),
    "mix_weights": (H, H),
    "taps": (H, 3, 5),
    "distances": (H, T, D),
    "content_bias": (H, 1, D),
    "distance_bias": (H, 1, D),
    "rel_k": (N, D),
    "rel_v": (N, E),
    "table": (H, 4, N),
    "x": (T, D),
    "y": (T, D),
    "w": (101, D),
    "scale": (),
}
# The bound, the shape and the type.
INTEGERS = {
    "path": (N, (B, T, T, 4), torch.int32),
    "length": (5, (B, T, T), torch.int32),
    "labels": (101, (T,), torch.int64),
}


def make_input(name: str) -> torch.Tensor:
    if name in INTEGERS:
        bound, shape, dtype = INTEGERS[name]
        return torch.randint(bound, shape, dtype=dtype)
    return torch.randn(SHAPES[name], requires_grad=True)


@pytest.mark.filterwarnings("error::attn.CompilerWarning")
@pytest.mark.parametrize(
    "name", sorted(path.stem for path in ROOT.glob("examples/research/*.mlir"))
)
def test_results_and_gradients(name: str) -> None:
    torch.manual_seed(0)
    kernel = example(f"research/{name}")
    inputs = {key: make_input(key) for key in kernel.input_names}
    leaves = {f"d_{key}": x for key, x in inputs.items() if x.requires_grad}
    outs = [formula(**inputs) for formula in FORMULAS[name]]
    d_out = torch.randn_like(outs[0])
    arrays = {key: x.detach().numpy() for key, x in inputs.items()}
    ours = kernel.gradient()(**arrays, d_out=d_out.numpy())
    for formula, out in zip(FORMULAS[name], outs, strict=True):
        assert_close(ours.out, out)
        gradients = torch.autograd.grad(out, list(leaves.values()), d_out)
        for key, gradient in zip(leaves, gradients, strict=True):
            assert_close(getattr(ours, key), gradient, 1e-4)
        with torch.no_grad():  # Some formulas call SDPA only then.
            assert_close(ours.out, formula(**inputs))
