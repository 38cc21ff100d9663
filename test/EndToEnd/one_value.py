# REQUIRES: python-loads-libattn
# RUN: %python %s
"""A contraction that is made twice, in a call or in its training pair, has the same bits twice.

Each test has an answer that any difference in the last bit would spoil.
"""

import os
import subprocess
import unittest
import unittest.mock

import numpy as np
from harness.check import TOLERANCES, narrow
from harness.library import Kernel
from ml_dtypes import bfloat16

CPU, AMPERE, HOPPER = ("cpu", ""), ("cuda-sim", "sm_80"), ("cuda-sim", "sm_90a")
SEEDS = range(3)
# Rows and columns: one row, a few, and ragged panels and tiles.
LENGTHS = [(1, 1), (1, 70), (37, 1), (41, 103)]


def compile_for(spec, machine, **options):
    return Kernel(spec, machine[0], gpu=machine[1], **options)


def compile_pair(spec, machine):
    """A function that runs both halves, and gives the results of both."""

    def half(part):
        command = ["attn-opt", f"--attn-gradient=part={part}", "--no-implicit-module"]
        text = subprocess.run(
            command, input=f"module {{ {spec} }}", text=True, capture_output=True, check=True
        ).stdout
        return compile_for(text, machine)

    forward, backward = half("forward"), half("backward")
    return lambda call: (saved := forward(call)) | backward(call | saved)


def draw(seed, dtype, **shapes):
    normal = np.random.default_rng(seed).standard_normal
    return narrow({name: normal(shape) for name, shape in shapes.items()}, dtype)


class Comparisons(unittest.TestCase):
    SPEC = """attn.graph @f(%h: float[T,M], %w: float[V,M], %bias: f32[V]) ->
        (count, wins, across: f32) {
      %x = attn.einsum "tm,vm->tv" %h, %w {virtual}
      %y = attn.map "tv" (SCORE)
      %top = attn.reduce max "tv" %y over "v"
      %wins = attn.map "tv" (%y == %top[t])
      %order = attn.map "tv" (if %y > %top[t] then 2.0 else f32(%y == %top[t]))
      %count = attn.reduce max "tv" %order over "v"
      %across = attn.reduce sum "tv" %order over "t"
      attn.return %count, %wins, %across
    }"""

    def check(self, score, machine, dtype, depth, transposed=False):
        kernel = compile_for(self.SPEC.replace("SCORE", score), machine)
        for rows, columns in LENGTHS:
            for seed in SEEDS:
                call = draw(seed, dtype, h=(rows, depth), w=(columns, depth))
                call |= draw(seed, np.float32, bias=columns)
                if transposed:
                    call["w"] = np.asfortranarray(call["w"])
                with self.subTest(machine=machine, dtype=dtype, call=(rows, columns, depth, seed)):
                    results = kernel(call)
                    np.testing.assert_array_equal(results["count"].astype(float), 1)
                    self.assertTrue(results["wins"].any(1).all())
                    np.testing.assert_array_equal(results["across"], results["wins"].sum(0))

    def test_a_product_equals_its_maximum(self):
        self.check("%x", CPU, np.float32, 32)

    def test_scales_and_biases(self):
        self.check("%x / 3", CPU, np.float16, 700)
        self.check("tanh(%x * 0.01) * 30 + %bias[v] * 0.3", CPU, np.float32, 3)

    def test_pairs_of_bf16(self):
        with unittest.mock.patch.dict(os.environ, ATTN_TILES="cpu:znver4"):
            self.check("%x * 0.3", CPU, bfloat16, 32, transposed=True)

    def test_pieces_on_tensor_cores(self):
        self.check("%x * 0.3 + %bias[v]", HOPPER, np.float32, 80)
        self.check("tanh(%x / 30) / (2 + %bias[v] * %bias[v])", AMPERE, bfloat16, 80)

    def test_a_stored_product_beside_its_tiles(self):
        spec = """attn.graph @f(%h: float[T,V,M], %w: float[M]) -> (found) {
          %x = attn.einsum "tvm,m->tv" %h, %w {virtual}
          %y = attn.map "tv" (%x / 7)
          %top = attn.reduce max "tv" %y over "v"
          %run = attn.scan max "tv" %y over "v"
          %found = attn.map "t" (%run[t, V - 1] == %top)
          attn.return %found
        }"""
        for machine in (CPU, AMPERE):
            kernel = compile_for(spec, machine)
            for seed in SEEDS:
                self.assertTrue(kernel(draw(seed, np.float32, h=(9, 21, 40), w=40))["found"].all())


class Gradients(unittest.TestCase):
    SPEC = """attn.graph @f(%q: float[B,Q,D], %k: float[B,T,D], %v: float[B,T,E]) -> (out) {
      %s = attn.einsum "bqd,btd->bqt" %q, %k
      %z = attn.map "bqt" (%s / sqrt(D))
      %p = attn.softmax "bqt" %z over "t"
      %out = attn.einsum "bqt,bte->bqe" %p, %v
      attn.return %out
    }"""
    LAYER = """attn.graph @f(%q: float[B,Q,D], %k: float[B,T,D], %v: float[B,T,E],
                             %w: float[D,D], %gain: f32[D]) -> (out) {
      %projected = attn.einsum "bqm,md->bqd" %q, %w
      %turned = attn.map "btd" (%k * %gain[d] + %k[b, t, D - 1 - d] * 0.3)
      %s = attn.einsum "bqd,btd->bqt" %projected, %turned
      %z = attn.map "bqt" (%s * 0.3 + t * 0.7)
      %p = attn.softmax "bqt" %z over "t"
      %out = attn.einsum "bqt,bte->bqe" %p, %v
      attn.return %out
    }"""

    def check_weights_add_up(self, kernel, dtype, depth):
        """Scores are so large that their last bit is worth several times a weight."""
        for rows, columns in LENGTHS[1:]:
            for seed in SEEDS:
                call = draw(seed, float, q=(2, rows, depth), k=(2, columns, depth))
                call = narrow({name: 6000 * x for name, x in call.items()}, dtype)
                call |= draw(seed, dtype, v=(2, columns, 2), w=(depth, depth))
                call |= draw(seed, np.float32, gain=depth)
                call["d_out"] = np.ones((2, rows, 2), dtype)
                with self.subTest(dtype=dtype, call=(rows, columns, depth, seed)):
                    sums = kernel(call)["d_v"].astype(float).sum(1)
                    np.testing.assert_allclose(sums, rows, rtol=TOLERANCES[np.dtype(dtype)] / 4)

    def test_one_key_far_ahead(self):
        call = {
            "q": [[[-4867.8076171875, -6038.2158203125]]],
            "k": [[[-5580.96240234375, 6675.24267578125], [-1974.1510009765625, 19427.833984375]]],
            "v": np.ones((1, 2, 1)),
            "d_out": np.ones((1, 1, 1)),
        }
        for machine in (CPU, AMPERE):
            d_v = compile_for(self.SPEC, machine, wrt=())(narrow(call))["d_v"]
            np.testing.assert_array_equal(d_v.ravel(), [1, 0])

    def test_in_one_call(self):
        self.check_weights_add_up(compile_for(self.SPEC, CPU, wrt=()), np.float32, 24)
        self.check_weights_add_up(compile_for(self.SPEC, AMPERE, wrt=("v",)), np.float16, 24)

    def test_across_a_training_pair(self):
        self.check_weights_add_up(compile_pair(self.SPEC, CPU), bfloat16, 24)

    def test_computed_operands_across_a_pair(self):
        self.check_weights_add_up(compile_pair(self.LAYER, CPU), np.float32, 19)
        self.check_weights_add_up(compile_pair(self.LAYER, HOPPER), bfloat16, 24)


class Maxima(unittest.TestCase):
    SPEC = """attn.graph @f(%q: float[B,Q,D], %k: float[B,T,D], %keep: bool[T]) -> (out) {
      %s = attn.einsum "bqd,btd->bqt" %q, %k
      %z = attn.map "bqt" (%s * 0.3)
      %m = attn.mask "bqt" %z where (%keep[t])
      %out = attn.reduce max "bqt" %m over "t"
      attn.return %out
    }"""

    def test_a_close_second_is_no_tie(self):
        call = {"q": [[[1.0]]], "k": [[[1.0], [1 + 2**-20]]], "d_out": [[1.0]]}
        call = narrow(call) | {"keep": np.ones(2, bool)}
        d_k = compile_for(self.SPEC, CPU, wrt=())(call)["d_k"]
        np.testing.assert_allclose(d_k.ravel(), [0, 0.3])

    def test_rows_that_are_redone_for_a_masked_nan(self):
        for machine in (CPU, AMPERE, HOPPER):
            kernel = compile_for(self.SPEC, machine, wrt=("q",))
            for seed in SEEDS:
                call = draw(seed, np.float32, q=(1, 5, 40), k=(1, 45, 40), d_out=(1, 5))
                call["keep"] = np.arange(45) % 7 != 3
                q, k = call["q"][0].astype(float), call["k"][0, call["keep"]]
                expected = 0.3 * call["d_out"].T * k[(q @ k.T).argmax(1)]
                call["k"][0, ~call["keep"]] = np.nan
                with self.subTest(machine=machine, seed=seed):
                    np.testing.assert_allclose(kernel(call)["d_q"][0], expected, atol=1e-5)


unittest.main()
