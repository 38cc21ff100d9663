# RUN: %python %s
"""A 16-bit input does not make f32 products coarse, wherever it stands in the signature."""

import unittest

import numpy as np
from harness import maths
from harness.check import assert_close
from harness.tool import run
from ml_dtypes import bfloat16

SPEC = """
attn.graph @biased({}) -> (out: f32, same: like %bias) {{
  %s = attn.einsum "qd,td->qt" %q, %k
  %z = attn.map "qt" (%s / sqrt(D) + %bias)
  %p = attn.softmax "qt" %z over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o, %bias
}}"""
SHAPES = {"bias": "QT", "q": "QD", "k": "TD", "v": "TD"}
SIZES = {"Q": 40, "T": 70, "D": 32}


class MixedTypes(unittest.TestCase):
    def test_in_either_order(self):
        normal = np.random.default_rng(0).standard_normal
        for narrow in [{"bias"}, {"bias", "k", "v"}]:
            inputs = {
                name: normal([SIZES[x] for x in axes]).astype(bfloat16 if name in narrow else "f4")
                for name, axes in SHAPES.items()
            }
            bias, q, k, v = (x.astype(float) for x in inputs.values())
            expected = {"out": maths.softmax(q @ k.T / 32**0.5 + bias, True) @ v, "same": bias}
            for order in [list(SHAPES), ["q", "k", "v", "bias"]]:
                signature = ", ".join(f"%{x}: float[{','.join(SHAPES[x])}]" for x in order)
                with self.subTest(narrow=narrow, order=order):
                    assert_close(run(SPEC.format(signature), inputs), expected)

    def test_a_narrow_result_is_only_rounded_at_the_end(self):
        spec = """attn.graph @centred(%x: float[T,M], %w: float[M,N]) -> (out: bf16) {
          %y = attn.einsum "tm,mn->tn" %x, %w
          %out = attn.map "tn" (%y - M)
          attn.return %out
        }"""
        x, w = 1 + 1e-3 * np.random.default_rng(0).standard_normal((2, 32, 32), np.float32)
        assert_close(run(spec, {"x": x, "w": w}), {"out": np.float64(x) @ w - 32})


unittest.main()
