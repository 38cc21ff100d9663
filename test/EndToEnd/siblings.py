# RUN: %python %s
"""Heads that alternate in memory are taken together, with the same bits as apart."""

import unittest

import numpy as np
from harness.check import narrow
from harness.tool import cpu_only, report, run

SPEC = """attn.graph @f(%q: float[B,G,Q,D], %k: float[{0},D], %v: float[{0},E], %length: i32[B])
    -> (out) {{
  %s = attn.einsum "bgqd,{1}d->bgqt" %q, %k
  %m = attn.mask "bgqt" %s where (t < %length[b])
  %p = attn.softmax "bgqt" %m over "t"
  %o = attn.einsum "bgqt,{1}e->bgqe" %p, %v
  attn.return %o
}}"""
rng = np.random.default_rng(0)


class Siblings(unittest.TestCase):
    @cpu_only
    def test_layouts_agree(self):
        # Too many heads for one group, and then keys for several chunks, of which some are dead.
        for heads, queries, keys in [(37, 1, 70), (5, 6, 4500)]:
            inputs = {
                "q": rng.standard_normal((3, heads, queries, 8)),
                "k": rng.standard_normal((3, heads, keys, 8)),
                "v": rng.standard_normal((3, heads, keys, 16)),
            }
            inputs = narrow(inputs) | {"length": np.int32([keys, 33, 0])}
            # This sends one head of a group round again.
            inputs["v"][1, 2, 33:] = np.nan
            apart = run(SPEC.format("B,G,T", "bgt"), inputs)["out"]
            self.assertTrue(np.isfinite(apart).all())
            inputs |= {name: inputs[name].swapaxes(1, 2) for name in "kv"}
            for threads in ["1", "2"]:
                together = run(SPEC.format("B,T,G", "btg"), inputs, "--threads", threads)
                np.testing.assert_array_equal(together["out"], apart)

    def test_keys_in_the_workspace(self):
        spec = SPEC.format("B,T,G", "btg").replace(
            '%s = attn.einsum "bgqd,btgd->bgqt" %q, %k',
            '%sums = attn.scan sum "btgd" %k over "d"\n'
            '%s = attn.einsum "bgqd,btgd->bgqt" %q, %sums',
        )
        sizes = "--random=B=1,G=3,Q=1,T=70,D=8,E=8"
        self.assertIn(": ok", report(spec, {"length": np.int32([66])}, sizes, "--check"))


unittest.main()
