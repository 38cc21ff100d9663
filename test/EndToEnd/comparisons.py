# RUN: %python %s
"""A float that is computed in two places compares equal to itself."""

import unittest

import numpy as np
from harness.check import assert_close, assert_gives, narrow
from harness.tool import run


class Products(unittest.TestCase):
    def test_a_maximum_is_one_of_its_terms(self):
        spec = """attn.graph @winners(%x: float[B,T], %gain: float[B], %c: float[B]) -> (out) {
          %scaled = attn.map "bt" (%x * %gain[b])
          %y = attn.map "bt" (%scaled + %c[b])
          %top = attn.reduce max "bt" %y over "t"
          %run = attn.scan max "bt" %y over "t"
          %wins = attn.map "bt" (%y == %top[b] and %y == %run and %scaled * %scaled < 1e9)
          %out = attn.reduce sum "bt" %wins over "t"
          attn.return %out
        }"""
        normal = np.random.default_rng(0).standard_normal
        inputs = narrow({"x": normal((40, 50)), "gain": normal(40), "c": normal(40)})
        assert_gives(spec, inputs, {"out": np.ones(40)})


class Scores(unittest.TestCase):
    def test_a_maximum_near_zero_has_a_gradient(self):
        spec = """attn.graph @top(%q: float[B,Q,D], %k: float[B,T,D]) -> (out) {
          %s = attn.einsum "bqd,btd->bqt" %q, %k
          %z = attn.map "bqt" (%s / 3)
          %out = attn.reduce max "bqt" %z over "t"
          attn.return %out
        }"""
        normal = np.random.default_rng(0).standard_normal
        q, best = normal((2, 20, 1, 24))
        # The best key is at right angles to the query, so its score is all rounding.
        best -= q * (q @ best.mT) / (q @ q.mT)
        inputs = narrow({"q": q, "k": np.concatenate([-q, best], 1), "d_out": np.ones((20, 1))})
        results = run(spec, inputs, "--grad")
        d_k = np.concatenate([0 * q, q / 3], 1)
        self.assertLess(
            abs(results.pop("out")).max(), 2e-5 * np.linalg.norm(q * best, axis=-1).max()
        )
        assert_close(results, {"d_q": best / 3, "d_k": d_k})


unittest.main()
