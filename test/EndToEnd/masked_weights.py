# RUN: %python %s
"""A masked weight is 0, as in the plain equations, and stays 0 in a product even with NaN."""

import unittest

import numpy as np
from harness import maths
from harness.check import assert_gives, narrow
from harness.derivatives import (
    assert_compiles_to_the_reference,
    assert_gradients_match_differences,
    assert_tangents_match_gradients,
    derive,
)
from harness.tool import run

SPEC = """
attn.graph @mixed(%q: float[Q,D], %k: float[T,D], %v: float[T,E], %g: float[Q,T]) -> (out) {{
  %s = attn.einsum "qd,td->qt" %q, %k
  %early = attn.mask "qt" %s where (t <= q)
  %near = attn.mask "qt" %s where (abs(t - q) < 4)
  %p = attn.softmax "qt" %early over "t"
  %r = attn.softmax "qt" %near over "t"
  {}
  %o = attn.einsum "qt,te->qe" %w, %v
  attn.return %o
}}"""
Q, T = 70, 150
ROW, COLUMN = np.ogrid[:Q, :T]
EARLY, NEAR = COLUMN <= ROW, abs(COLUMN - ROW) < 4


def weigh(expression):
    return SPEC.format(f'%w = attn.map "qt" ({expression})')


class MaskedWeights(unittest.TestCase):
    def setUp(self):
        normal = np.random.default_rng(0).standard_normal
        shapes = {"q": (Q, 8), "k": (T, 8), "v": (T, 5), "g": (Q, T)}
        self.inputs = narrow({name: normal(shape) for name, shape in shapes.items()})
        self.s = np.float64(self.inputs["q"]) @ self.inputs["k"].T
        self.p, self.r = maths.softmax(self.s, EARLY), maths.softmax(self.s, NEAR)
        self.v, self.g = np.float64(self.inputs["v"]), np.float64(self.inputs["g"])

    def check(self, spec, weights):
        with self.subTest(spec=spec.splitlines()[7]):
            assert_gives(spec, self.inputs, {"out": weights @ self.v})

    def test_other_uses_read_zero(self):
        p, r, g = self.p, self.r, self.g
        self.check(weigh("0.5 * %p + 0.5 * %r"), 0.5 * p + 0.5 * r)
        self.check(weigh("0.9 * %p + 0.1 / T"), 0.9 * p + 0.1 / T)
        self.check(weigh("max(%p, %r) - exp(-%r) * %g"), np.maximum(p, r) - np.exp(-r) * g)
        self.check(weigh("if %r == 0 then %p else 1 - %r"), np.where(NEAR, 1 - r, p))
        self.check(weigh("%g / (1 + %p) + %p * %r"), g / (1 + p) + p * r)

    def test_so_do_maxima_and_softmaxes(self):
        top = """%n = attn.map "qt" (-%r)
          %top = attn.reduce max "qt" %n over "t"
          %w = attn.map "qt" (%p * (1 + %top[q]))"""
        self.check(SPEC.format(top), self.p)
        again = '%w = attn.softmax "qt" %r over "t"'
        self.check(SPEC.format(again), maths.softmax(self.r, True))

    def test_a_product_hides_garbage_and_so_does_a_sum_of_two(self):
        self.inputs["v"][Q + 3 :] = self.inputs["g"][~NEAR] = np.nan
        self.check(weigh("%p - %r * %g / 2"), self.p - self.r * self.g / 2)
        self.check(weigh("f16(f32(-%r)) * 0 + %r * log(%r)"), self.r * np.log(self.r + ~NEAR))
        self.inputs["g"][:] = np.where(EARLY | NEAR, self.g, np.inf)
        self.check(weigh("(%p + %r) * %g"), (self.p + self.r) * self.g)

    def test_a_product_with_masked_scores_is_a_weight(self):
        self.check(weigh("%p * %early + 1"), self.p * self.s + 1)

    def test_a_score_of_minus_infinity_is_masked(self):
        biased = '%z = attn.map "qt" (%s + %g)\n%b = attn.softmax "qt" %z over "t"\n'
        self.inputs["g"][:] = np.where(NEAR, 0, -np.inf)
        self.check(SPEC.format(biased + '%w = attn.map "qt" (%b + %p)'), self.r + self.p)

    def test_what_a_mask_excludes_stays_excluded(self):
        body = '%m = attn.mask "qt" %r where (t mod 2 == 0)\n%w = attn.map "qt" (%m + 1)'
        self.check(SPEC.format(body), (self.r + 1) * (COLUMN % 2 == 0))

    def test_zeros_move_with_their_elements(self):
        body = """%padded = attn.pad "qt" %r along "t" before 2 excluded
          %moved = attn.slice "qt" %padded along "t" to T
          %w = attn.map "qt" (%moved + 1)"""
        self.check(SPEC.format(body), np.pad(self.r + 1, [(0, 0), (2, 0)])[:, :T])

    def test_minus_infinity_hides_garbage_from_derivatives(self):
        spec = SPEC.format('%z = attn.map "qt" (%s + %g)\n%w = attn.softmax "qt" %z over "t"')
        self.inputs["g"][:] = np.where(NEAR, 0, -np.inf)
        seeds = {"d_out": self.inputs["v"][:Q].copy(), "t_q": self.inputs["k"][:Q]}
        derived = [derive(spec, f"--attn-{mode}=wrt=q") for mode in ["gradient", "tangent"]]
        clean = [run(each, self.inputs | seeds, "--target", "reference") for each in derived]
        self.inputs["v"][Q + 3 :] = np.nan
        for each, expected in zip(derived, clean, strict=True):
            assert_gives(each, self.inputs | seeds, expected, slack=5)

    def test_derivatives(self):
        for expression in ["0.5 * %p + %g * %r", "(%p - %r) * %g + exp(%r)"]:
            call = assert_gradients_match_differences(weigh(expression), self.inputs)
            assert_tangents_match_gradients(weigh(expression), self.inputs)
            assert_compiles_to_the_reference(weigh(expression), call, "--grad")


unittest.main()
