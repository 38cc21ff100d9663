# RUN: %python %s
"""Projections of so few tokens that the weights are read in place."""

import unittest

import numpy as np
from harness.check import assert_close, narrow
from harness.tool import run

SPEC = """attn.graph @f(%x: float[{}], %w: float[{}]) -> (out) {{
  %scaled = attn.map "{w}" ({})
  %o = attn.einsum "{x},{w}->{out}" %x, %scaled
  attn.return %o
}}"""
rng = np.random.default_rng(0)


class FewTokens(unittest.TestCase):
    def check(self, pattern, squares=False, **sizes):
        x, w, out = pattern.replace("->", ",").split(",")
        spec = SPEC.format(
            *(",".join(axes.upper()) for axes in (x, w)),
            "%w * %w" if squares else "%w",
            x=x,
            w=w,
            out=out,
        )
        for tokens in [1, 2, 8, 9]:
            shapes = {"x": x, "w": w}
            inputs = narrow(
                {
                    name: rng.uniform(-0.5, 0.5, [(sizes | {"t": tokens})[axis] for axis in axes])
                    for name, axes in shapes.items()
                }
            )
            weights = inputs["w"].astype(float) ** (2 if squares else 1)
            assert_close(run(spec, inputs), {"out": np.einsum(pattern, inputs["x"], weights)})

    def test_sizes_that_vectors_do_not_divide(self):
        for pattern in ["tm,mn->tn", "tm,nm->tn"]:
            self.check(pattern, m=139, n=2203)

    def test_heads(self):
        self.check("tm,mhd->thd", m=20, h=3, d=80)
        self.check("the,hen->tn", h=3, e=12, n=128)
        self.check("the,nhe->tn", h=3, e=64, n=7)

    def test_computed_weights_for_each_batch_index(self):
        self.check("btm,bnm->btn", squares=True, b=3, m=64, n=70)


unittest.main()
