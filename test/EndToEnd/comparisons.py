# RUN: %python %s
"""A float that is computed in two places compares equal to itself."""

import unittest

import numpy as np
from harness.check import assert_gives, narrow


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


unittest.main()
