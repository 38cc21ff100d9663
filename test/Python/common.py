import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import attn

ROOT = Path(__file__).resolve().parents[2]


def example(name, **options):
    return attn.load(ROOT / "examples" / f"{name}.mlir", **options)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def qkv(queries=19, keys=23):
    """Four query heads that share two key heads."""
    return normal(2, 4, queries, 16), normal(2, 2, keys, 16, seed=1), normal(2, 2, keys, 16, seed=2)


def causal_attention(xp, q, k, v):
    """examples/causal.mlir in NumPy, PyTorch or JAX."""
    group = np.arange(q.shape[1]) * k.shape[1] // q.shape[1]
    s = xp.einsum("bhqd,bhtd->bhqt", q, k[:, group]) / q.shape[-1] ** 0.5
    queries, keys = s.shape[-2:]
    p = xp.exp(s) * xp.asarray(np.tri(queries, keys, keys - queries, np.float32))
    return xp.einsum("bhqt,bhte->bhqe", p / p.sum(-1)[..., None], v[:, group])


def assert_close(actual, expected, tolerance=2e-5, scale=None):
    """The error is within `tolerance` of the largest expected magnitude, fills aside. A result
    that is small only by cancellation needs the `scale` of its terms."""
    actual, expected = (
        np.asarray(x.detach().cpu().double() if hasattr(x, "detach") else x, np.float64)
        for x in (actual, expected)
    )
    assert actual.shape == expected.shape
    ordinary = np.abs(expected) < 1e29
    if scale is None:
        scale = np.abs(expected[ordinary]).max(initial=0)
    for part, rtol, atol in ((ordinary, 0, tolerance * scale), (~ordinary, tolerance, 0)):
        np.testing.assert_allclose(actual[part], expected[part], rtol, atol, equal_nan=False)


APPEND = """
attn.graph @append(%cache: float[N,D], %k: float[S,D], %index: i32) -> (new_cache, next) {
  %new = attn.update "sd" %cache[%index + s, d] = %k
  %next = attn.map "" (%index + S)
  attn.return %new, %next
}"""


def assert_attn_run_reads(path):
    """The file has qkv() and a cap of 30 for the example softcap, in any way that rounds little."""
    if "ATTN_BUILD_DIR" not in os.environ:
        pytest.skip("needs a build of attn-run")
    expected = path.with_name("expected")
    save_file({"out": example("softcap", target="reference")(*qkv(), cap=30)}, expected)
    tool = Path(os.environ["ATTN_BUILD_DIR"]) / "bin/attn-run"
    flags = ["--inputs", path, "--expect", expected, "--target", "reference"]
    subprocess.run([tool, ROOT / "examples/softcap.mlir", *flags], check=True)
