# RUN: %python %s
"""A fill is plain arithmetic, so it is not sure to hide a NaN. But it gives no wrong number."""

import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.derivatives import REFERENCE
from harness.tool import run

SPEC = """attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  WEIGHTS
  %o = attn.einsum "qt,td->qd" %w, %v
  attn.return %o
}"""
SOFTMAX = ' %w = attn.softmax "qt" %m over "t"'


class NaNBehind(unittest.TestCase):
    def check(self, weights, spoilt):
        spec, normal = SPEC.replace("WEIGHTS", weights), np.random.default_rng(0).standard_normal
        inputs = narrow({"q": normal((40, 4)), "k": normal((300, 4)), "v": normal((300, 4))})
        clean = run(spec, inputs, *REFERENCE)["out"]
        # One lies among keys that some rows see, and one in a tile that none does.
        inputs[spoilt][30, 0] = inputs[spoilt][290, 1] = np.nan
        is_spoilt = np.isnan(run(spec, inputs, *REFERENCE)["out"])
        out = run(spec, inputs)["out"]
        assert_close({"out": out}, {"out": np.where(is_spoilt & np.isnan(out), np.nan, clean)})
        self.assertTrue(np.isnan(out[30:, 0]).all())
        return is_spoilt

    def test_a_very_low_fill(self):
        weights = '%m = attn.mask "qt" %s where (t <= q) fill -1e30' + SOFTMAX
        self.assertTrue(self.check(weights, "v")[:, :2].all())

    def test_an_added_minus_infinity(self):
        weights = '%m = attn.map "qt" (%s + (if t <= q then 0.0 else -inf))' + SOFTMAX
        self.assertTrue(self.check(weights, "k").all())

    def test_a_fill_of_zero(self):
        weights = '%w = attn.mask "qt" %s where (t <= q) fill 0.0'
        self.assertTrue(self.check(weights, "v")[:, :2].all())

    def test_a_fill_of_minus_infinity_excludes(self):
        weights = '%m = attn.mask "qt" %s where (t <= q) fill -inf' + SOFTMAX
        self.assertEqual(self.check(weights, "v").sum(), 10)


unittest.main()
