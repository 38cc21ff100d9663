# RUN: %python %s
"""The idle lanes of a last panel compute too, and must do no harm."""

import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.tool import run

SPEC = """attn.graph @f(%q: float[Q,D], %k: float[T,D], %x: i64[Q,T], %table: float[N]) -> (out) {{
  %s = attn.einsum "qd,td->qt" %q, %k
  %z = attn.map "qt" (%s + ({}))
  %p = attn.softmax "qt" %z over "t"
  %o = attn.einsum "qt,td->qd" %p, %k
  attn.return %o
}}"""


class IdleLanes(unittest.TestCase):
    def check(self, bias, usual, last):
        """The bias is the same throughout a row, so it changes nothing."""
        x = np.full((33, 40), usual)
        x[-1] = last
        k = np.random.default_rng(0).standard_normal((40, 3))
        inputs = narrow({"q": np.zeros((33, 3)), "k": k, "x": x, "table": np.ones(2)})
        # On one thread, the last panel's scratch still holds the rows of the one before.
        results = run(SPEC.format(bias), inputs, "--threads", "1")
        assert_close(results, {"out": np.tile(k.mean(0), (33, 1))})

    def test_a_divisor_of_zero(self):
        self.check("f32(6 div %x[q, t])", usual=2, last=0)

    def test_an_unused_index_far_out_of_range(self):
        self.check("if %x[q, t] < N then %table[%x[q, t]] else 0.0", usual=1, last=2**50)


unittest.main()
