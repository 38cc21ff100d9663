# RUN: %python %s
"""Values that are kept a block of rows at a time, with blocks small enough to have many."""

import os
import unittest

import numpy as np
from harness.check import narrow
from harness.tool import cpu_only, refusal, report

os.environ["ATTN_TILES"] = "block_rows:5"
H, Q, T, D = 3, 13, 37, 4
rng = np.random.default_rng(0)


def make_inputs(queries=Q, **more):
    shapes = {"q": (H, queries, D), "k": (H, T, D), "v": (H, T, D)}
    return narrow({name: rng.standard_normal(shape) for name, shape in shapes.items()} | more)


def attention(lines, more="", results="out", returned="%o"):
    return f"""attn.graph @f(%q: float[H,Q,D], %k: float[H,T,D], %v: float[H,T,D]{more})
        -> ({results}) {{
      %s = attn.einsum "hqd,htd->hqt" %q, %k
      {lines}
      %p = attn.softmax "hqt" %z over "t"
      %o = attn.einsum "hqt,htd->hqd" %p, %v
      attn.return {returned}
    }}"""


SCANNED = attention("""%m = attn.mask "hqt" %s where (t < 3 * q)
    %run = attn.scan sum "hqt" %m over "t" reverse exclusive
    %z = attn.map "hqt" (%m - tanh(%run))""")


class Blocks(unittest.TestCase):
    def check(self, spec, inputs, *flags):
        if "--grad" in flags:
            inputs = inputs | narrow({"d_out": rng.standard_normal(inputs["q"].shape)})
        self.assertIn("blocks   in loop 1", report(spec, inputs, "--explain", "--check", *flags))

    def test_a_scan_with_garbage_behind_its_mask(self):
        inputs = make_inputs()
        inputs["k"][:, -1] = inputs["v"][:, -1] = np.nan
        self.check(SCANNED, inputs, "--grad")

    @cpu_only
    def test_no_rows_and_one(self):
        for queries in [0, 1]:
            self.check(SCANNED, make_inputs(queries), "--grad")

    def test_neighbouring_rows(self):
        spec = attention(
            """%padded = attn.pad "hqt" %s along "q" before A - 1
            %terms = attn.map "hqti" (%taps[i] * %padded[h, q + i, t]) sizes (q = Q)
            %z = attn.reduce sum "hqti" %terms over "i" """,
            ", %taps: float[A]",
        )
        self.check(spec, make_inputs(taps=rng.standard_normal(7)), "--grad")

    def test_a_skew_by_padding_and_reshaping(self):
        lines = """%padded = attn.pad "hqt" %s along "t" before 1
            %flat = attn.rearrange "hqt->h(qt)" %padded
            %rest = attn.slice "hx" %flat along "x" from Q
            %z = attn.rearrange "h(qt)->hqt" %rest sizes (t = T)"""
        self.check(attention(lines), make_inputs(), "--grad")

    def test_a_softmax_across_blocks(self):
        lines = """%run = attn.scan max "hqt" %s over "t"
            %z = attn.softmax "hqt" %run over "q" """
        self.check(attention(lines), make_inputs())

    def test_scores_that_exclude_themselves(self):
        lines = """%m = attn.mask "hqt" %s where (%s > -1 and t > 0)
            %z = attn.map "hqt" (%m[h, q, (t + q) mod T]) sizes (t = T)"""
        self.check(attention(lines), make_inputs())

    @cpu_only
    def test_the_gradient_of_a_bias_that_broadcasts(self):
        spec = attention('%z = attn.map "hqt" (%s + %bias)', ", %bias: float[H|1,Q|1,T|1]")
        for shape in [(H, Q, T), (1, Q, T), (H, 1, T), (1, 1, T)]:
            self.check(spec, make_inputs(bias=rng.standard_normal(shape)), "--grad")

    def test_a_table_with_garbage_that_no_row_reads(self):
        spec = attention(
            """%z = attn.map "hqt" (%s / 2)
            %vectors = attn.map "qtd" (%table[min(max(t - q, 0), %last), d]) sizes (q = Q, t = T)
            %weights = attn.softmax "hqt" %z over "t"
            %from_table = attn.einsum "hqt,qtd->hqd" %weights, %vectors""",
            ", %table: float[N,D], %last: i64",
            "out, from_table",
            "%o, %from_table",
        )
        table = rng.standard_normal((6, D))
        table[-1] = np.nan
        self.check(spec, make_inputs(table=table, last=np.int64(4)))
        message = refusal(spec, make_inputs(table=table, last=np.int64(6)))
        self.assertIn("axis 0 of table", message)

    @cpu_only
    def test_a_bad_index_in_the_last_block(self):
        lines = """%run = attn.scan sum "hqt" %s over "t"
            %z = attn.map "hqt" (%table[if q == Q - 1 then i64(%run) + 1000 else 0])"""
        inputs = make_inputs(table=np.zeros(3))
        self.assertIn("axis 0 of table", refusal(attention(lines, ", %table: float[N]"), inputs))


unittest.main()
