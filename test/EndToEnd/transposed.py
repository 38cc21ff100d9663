# RUN: %python %s
"""Keys and values that are stored with the tokens innermost."""

import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.tool import run

SPEC = """attn.graph @f(%q: float[Q,D], %k: float[D,T], %v: float[E,T]) -> (out) {
  %s = attn.einsum "qd,dt->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,et->qe" %p, %v
  attn.return %o
}"""


class Transposed(unittest.TestCase):
    def test_every_layout(self):
        normal = np.random.default_rng(0).standard_normal
        for queries in [1, 3, 20]:
            inputs = narrow(
                {"q": normal((queries, 9)), "k": normal((9, 2101)), "v": normal((5, 2101))}
            )
            weights = np.exp(inputs["q"].astype(float) @ inputs["k"])
            expected = weights @ inputs["v"].T / weights.sum(-1, keepdims=True)
            assert_close(run(SPEC, inputs), {"out": expected})


unittest.main()
