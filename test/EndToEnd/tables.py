# RUN: %python %s
"""Masks that come from small tables, and the index arithmetic that reads them."""

import re
import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.tool import cpu_only, refusal, report, run

SPEC = """attn.graph @f(%q: float[H,Q,D], %k: float[T,D], %table: {}, %n: i64) -> (out) {{
  %s = attn.einsum "hqd,td->hqt" %q, %k
  %m = attn.mask "hqt" %s where ({})
  %p = attn.softmax "hqt" %m over "t"
  %o = attn.einsum "hqt,td->hqd" %p, %k
  attn.return %o
}}"""
BLOCKS = ("i1[H,M,N]", "%table[h, q div %n, t div %n]")
H, Q, T = 3, 530, 700
rng = np.random.default_rng(0)
h, q, t = np.ogrid[:H, :Q, :T]


def make_inputs(table, n, queries=Q):
    vectors = {"q": rng.standard_normal((H, queries, 4)), "k": rng.standard_normal((T, 4))}
    return narrow(vectors) | {"table": table, "n": np.int64(n)}


class Tables(unittest.TestCase):
    def check(self, form, table, n, seen):
        for queries in [Q, 1]:
            inputs = make_inputs(table, n, queries)
            weights = np.exp(inputs["q"].astype(float) @ inputs["k"].T) * seen[..., :queries, :]
            total = np.maximum(weights.sum(-1, keepdims=True), 1e-300)
            assert_close(run(SPEC.format(*form), inputs), {"out": weights @ inputs["k"] / total})

    def test_blocks(self):
        for n in [1, 7, 100]:
            table = rng.random((H, Q // n + 1, T // n + 1)) < 0.3
            self.check(BLOCKS, table, n, table[h, q // n, t // n])

    def test_distances(self):
        table = np.repeat(rng.integers(-2, 2, 20), 70).astype(np.int32)
        self.check(("i32[N]", "%table[t - q + %n] > 0"), table, Q, table[t - q + Q] > 0)

    def test_division_rounds_down_at_any_magnitude(self):
        form = ("i64", "((t - q) * %table) div %n mod 3 == 1")
        for n, scale in [(5, 1), (-5, 2**22), (2**30 + 1, 2**22), (3 - 2**40, 2**37 + 1)]:
            self.check(form, np.int64(scale), n, (t - q) * scale // n % 3 == 1)

    @cpu_only
    def test_dead_blocks_are_skipped(self):
        table = np.broadcast_to(np.eye(6, 8, dtype=bool), (H, 6, 8))
        text = report(SPEC.format(*BLOCKS), make_inputs(table, 96), "--explain")
        self.assertGreater(float(re.search(r"([\d.]+)% dead", text)[1]), 75)

    def test_padding_behind_a_mask_is_not_scanned(self):
        spec = """attn.graph @f(%x: float[T,A], %y: float[A,C], %v: float[T,E]) -> (out) {
          %p = attn.softmax "ta" %x over "a"
          %w = attn.einsum "ac,ta->atc" %y, %p
          %padded = attn.pad "atc" %w along "a" after 3 excluded
          %o = attn.einsum "atc,te->ace" %padded, %v
          attn.return %o
        }"""
        self.assertIn(": ok", report(spec, {}, "--random=T=1,A=1,C=3,E=2", "--check"))

    def test_a_table_that_is_too_small(self):
        inputs = make_inputs(np.zeros((H, 6, 7), bool), 96)
        self.assertIn("axis 2 of table", refusal(SPEC.format(*BLOCKS), inputs))


unittest.main()
