# RUN: %python %s
"""Biases and masks made from the indices of a score, however the back end shortens them."""

import unittest

import numpy as np
from harness.tool import report

SPEC = """attn.graph @f(%q: float[R,Q,D], %k: float[T,D], %table: float[N,R], %n: i64) -> (out) {{
  %s = attn.einsum "rqd,td->rqt" %q, %k
  %z = attn.map "rqt" (%s + {})
  %m = attn.mask "rqt" %z where ({})
  %p = attn.softmax "rqt" %m over "t"
  %o = attn.einsum "rqt,td->rqd" %p, %k
  attn.return %o
}}"""
# A panel of rows spans two heads.
SIZES = "--random=R=3,Q=21,T=203,D=4,N=300"


class Distances(unittest.TestCase):
    def check(self, bias, mask, n, *flags):
        printed = report(SPEC.format(bias, mask), {"n": np.int64(n)}, SIZES, "--check", *flags)
        self.assertRegex(printed, r"out: error .*: ok")

    def test_buckets_of_the_logarithm(self):
        bias = "%table[i64(8.0 * log(f32(abs(t - q)) + 1.5)), r]"
        self.check(bias, "(t - q) mod 3 <> %n", 1, "--grad")

    def test_a_table_that_only_kept_distances_fit(self):
        self.check("%table[t - q - %n, r]", "t - q >= %n", 40, "--grad")

    def test_rows_and_columns_with_parts_of_their_own(self):
        self.check("%table[q div 4 * 9 - t mod 9 + %n, r]", "t > q", 8, "--grad")

    def test_indices_too_large_for_32_bits(self):
        for n in [1, 2**22, 2**31, 2**40]:
            with self.subTest(n=n):
                self.check("f32(t * %n - q * %n * 3) / f32(%n * 50)", "t * %n > q * %n", n)

    def test_a_bound_too_large_for_32_bits(self):
        for n in [2**32 - 3, -(2**32) + 3, 2**63 - 1]:
            with self.subTest(n=n):
                self.check("0.0", "t - q < %n or t == 5", n)


unittest.main()
