# RUN: %python %s
"""A result is written whole even if a constant condition makes its sums useless."""

import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.tool import run

SPEC = """attn.graph @f(%q: float[Q,D], %k: float[T,D]) -> (out) {{
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %k
  %out = attn.mask "qd" %o where ({}) fill (%q)
  attn.return %out
}}"""


class UnusedSums(unittest.TestCase):
    def test_with_and_without_keys(self):
        q = np.arange(60.0).reshape(20, 3)
        for condition in ["false", "q <> q"]:
            for keys in [0, 5]:
                inputs = narrow({"q": q, "k": np.ones((keys, 3))})
                assert_close(run(SPEC.format(condition), inputs), {"out": q})


unittest.main()
