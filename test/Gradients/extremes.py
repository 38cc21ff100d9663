# REQUIRES: python-loads-libattn
# RUN: %python %s
"""Results and gradients against a formula where kernels go wrong, on the CPU and in the simulator.

One spec serves all the cases, so that it is compiled only a few times.
"""

import functools
import mmap
import os
import random
import unittest
import unittest.mock

import numpy as np
from harness import maths
from harness.check import TOLERANCES, assert_close, narrow
from harness.library import CallError, Kernel
from harness.views import View

SPEC = """attn.graph @f(%q: float[B,Q,D], %k: float[B,T,D], %v: float[B,T,D], %bias: f32[B,T],
    %mask: bool[B,Q,T], %width: i32, %heat: f32, %rate: f32) -> (out, lse: f32) {
  %s = attn.einsum "bqd,btd->bqt" %q, %k
  %z = attn.map "bqt" (%s * %heat + %bias[b, t])
  %m = attn.mask "bqt" %z where (%mask and t <= q + T - Q and q + T - Q - t < %width)
  %p, %lse = attn.softmax "bqt" %m over "t"
  %w = attn.dropout "bqt" %p rate (%rate) seed (7)
  %o = attn.einsum "bqt,btd->bqd" %w, %v
  attn.return %o, %lse
}"""
WRT = ("q", "k", "v", "bias", "heat")
D = 8


@functools.cache
def kernel_for(target, gpu="", tiles=""):
    """`tiles` keeps kernels apart; they read ATTN_TILES when they compile."""
    return Kernel(SPEC, target, gpu=gpu, wrt=WRT)


def formula(call):
    x = {name: np.asarray(value, np.float64) for name, value in call.items()}
    age = maths.age(x["q"], x["k"])
    products = x["q"] @ x["k"].mT
    scores = products * x["heat"] + x["bias"][:, None]
    scores = np.where(call["mask"] & (age >= 0) & (age < x["width"]), scores, -np.inf)
    lse = np.logaddexp.reduce(scores, -1, initial=-np.inf)
    p = np.exp(scores - np.where(lse == -np.inf, 0, lse)[..., None])
    kept = (maths.uniform(7, p.shape) >= call["rate"]) / (1 - x["rate"]) if x["rate"] else 1
    d_p = x["d_out"] @ x["v"].mT * kept
    d_s = p * (d_p - (p * d_p).sum(-1, keepdims=True) + x["d_lse"][..., None])
    return {
        "out": (p * kept) @ x["v"],
        "lse": lse,
        "d_q": d_s @ x["k"] * x["heat"],
        "d_k": d_s.mT @ x["q"] * x["heat"],
        "d_v": (p * kept).mT @ x["d_out"],
        "d_bias": d_s.sum(1),
        "d_heat": (d_s * products).sum(),
    }


class Calls:
    target, gpu, dtype, queries = "cpu", "", np.float32, 37

    def make_call(self, B=2, Q=None, T=151):
        Q = self.queries if Q is None else Q
        normal = np.random.default_rng(0).standard_normal
        lengths = {"q": Q, "k": T, "v": T, "d_out": Q}
        call = narrow({name: normal((B, n, D)) for name, n in lengths.items()}, self.dtype)
        call |= narrow({"bias": normal((B, T)), "d_lse": normal((B, Q)), "heat": 0.25, "rate": 0.0})
        return call | {"mask": np.ones((B, Q, T), bool), "width": np.array(2**31 - 1, np.int32)}

    @property
    def kernel(self):
        return kernel_for(self.target, self.gpu, os.environ.get("ATTN_TILES", ""))

    def compare(self, results, expected, slack=5):
        for name, x in results.items():
            # The f32 results of a half-precision call are only as exact as the others.
            ratio = TOLERANCES[np.dtype(self.dtype)] / TOLERANCES[x.dtype]
            assert_close({name: x}, {name: expected[name]}, slack * ratio)
        return results

    def check(self, call, **options):
        return self.compare(self.kernel(call), formula(call), **options)


class HalfCases(Calls):
    dtype = np.float16

    def test_products_beyond_f16(self):
        call = self.make_call(T=67)
        call["q"][:] = call["k"][:] = 256
        call["bias"][:] = 0
        results, expected = self.kernel(call), formula(call)
        # These two are sums that cancel to next to nothing.
        for name in ("d_q", "d_heat"):
            self.assertTrue(np.isfinite(results.pop(name)).all())
        self.compare(results, expected)

    def test_sums_beyond_f16(self):
        call = self.make_call(B=1, T=701)
        call["v"][:] = 60000 - 500 * np.abs(call["v"])
        results, expected = self.kernel(call), formula(call)
        self.assertTrue(all(np.isfinite(x).all() for x in results.values()))
        self.compare({name: results[name] for name in ("out", "d_v")}, expected)


class Cases(Calls):
    def test_the_widest_window_is_causal(self):
        call = self.make_call()
        self.compare(self.kernel(call), formula(call | {"width": np.inf}))

    def test_rows_with_no_key(self):
        call = self.make_call()
        call["mask"][0] = False
        for name, x in self.check(call).items():
            if name != "d_heat":
                np.testing.assert_array_equal(x[0], -np.inf if name == "lse" else 0)

    def test_only_the_last_key_is_seen(self):
        call = self.make_call(T=301)
        call["mask"][..., :-1] = False
        np.testing.assert_allclose(self.check(call)["out"][:, -1], call["v"][:, -1], rtol=1e-6)

    def test_minus_infinity_in_a_bias(self):
        call = self.make_call()
        call["bias"][0, :100] = call["bias"][1] = -np.inf
        self.check(call)

    def test_garbage_behind_the_mask(self):
        call = self.make_call()
        call["mask"][0, :, 101:] = call["mask"][1, :, ::3] = False
        clean = formula(call)
        call["k"][0, 101:], call["v"][0, 101:] = np.nan, np.inf
        call["k"][1, ::3], call["v"][1, ::3] = -np.inf, np.nan
        self.compare(self.kernel(call), clean)

    def test_a_real_nan_reaches_the_rows_that_see_it_and_their_keys(self):
        call = self.make_call() | {"width": np.array(9, np.int32)}
        expected = formula(call)
        call["k"][0, -2, 3] = np.nan
        for name in ("out", "lse", "d_q"):
            expected[name][0, -2:] = np.nan
        for name in ("d_k", "d_v", "d_bias"):
            expected[name][0, -8 - min(self.queries, 2) :] = np.nan
        self.compare(self.kernel(call), expected | {"d_heat": np.nan})

    def test_very_low_or_high_scores(self):
        call = self.make_call(T=67)
        # Whole numbers make scores that are exact in f32.
        call["q"], call["k"] = call["q"].round(), call["k"].round()
        for centre in [-120, -1e5, 1e5]:
            with self.subTest(centre=centre):
                call["bias"][:] = centre + np.arange(67) % 5
                self.check(call)

    def test_scores_spread_until_weights_underflow(self):
        call = self.make_call()
        call["bias"][:] = np.linspace([-200, 0], [0, -200], 151).T.round()
        self.check(call)

    def test_awkward_and_empty_lengths(self):
        lengths = [{"T": count} for count in (0, 63, 65, 95, 97)] + [{"B": 0}]
        lengths += [{"Q": count, "T": 41} for count in (15, 17, 65) if self.queries > 1]
        for sizes in lengths:
            with self.subTest(**sizes):
                self.check(self.make_call(**sizes))

    def test_dropout_has_one_pattern_in_both_directions(self):
        self.check(self.make_call() | narrow({"rate": 0.4}))

    def test_dropout_of_everything_or_at_a_bad_rate(self):
        call = self.make_call()
        results = self.kernel(call | narrow({"rate": 1.0}))
        self.assertFalse(results["out"].any() or results["d_v"].any())
        for rate in [-0.1, 1.5]:
            with self.assertRaisesRegex(CallError, "rate"):
                self.kernel(call | narrow({"rate": rate}))

    def test_two_runs_give_the_same_bits(self):
        call = self.make_call()
        np.testing.assert_equal(self.kernel(call), self.kernel(call))

    def test_one_packed_buffer(self):
        call = self.make_call(T=self.queries)
        packed = np.stack([call[name] for name in "qkv"], axis=2)
        self.check(call | {name: packed[:, :, place] for place, name in enumerate("qkv")})

    def test_offsets_beyond_two_billion_elements(self):
        def spread(x):
            # Pages that are never touched take no memory.
            step = 2**31 * x.itemsize + mmap.PAGESIZE
            memory = mmap.mmap(-1, step + x.nbytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
            far = np.ndarray(x.shape, x.dtype, memory, strides=(step, *x.strides[1:]))
            far[:] = x
            return far

        call = self.make_call()
        results = self.kernel.allocate_results(call)
        results["d_k"] = spread(results["d_k"])
        self.compare(self.kernel.run(call | {"v": spread(call["v"])}, results), formula(call))

    def test_a_result_over_an_input(self):
        call = self.make_call()
        with self.assertRaisesRegex(CallError, "d_k shares memory with the input k"):
            self.kernel.run(call, self.kernel.allocate_results(call) | {"d_k": call["k"]})

    def check_views(self):
        call, layouts = self.make_call(), random.Random(1)
        call["k"] = np.broadcast_to(call["k"][:1], call["k"].shape)
        results = self.kernel.allocate_results(call)
        for tensors in (call, results):
            tensors |= {name: View(x, layouts).array for name, x in tensors.items()}
        call |= {"q": call["q"].mT.copy().mT, "v": call["v"][:, ::-1, ::-1]}
        self.compare(self.kernel.run(call, results), formula(call))


class ManyRows(Cases, unittest.TestCase):
    test_views = Cases.check_views

    def test_dropout_at_another_tiling(self):
        with unittest.mock.patch.dict(os.environ, ATTN_TILES="cpu:znver4,columns:24,chunk:48"):
            self.test_dropout_has_one_pattern_in_both_directions()


class OneRow(Cases, unittest.TestCase):
    queries = 1

    def test_a_million_keys_of_which_one_dominates(self):
        call = self.make_call(B=1, T=2**20)
        call["bias"][0, 5] = 14
        call["v"] += 1
        self.check(call)


class Halves(HalfCases, unittest.TestCase):
    pass


class Ampere(Cases, unittest.TestCase):
    target, gpu = "cuda-sim", "sm_80"
    test_views = Cases.check_views


class Hopper(HalfCases, Cases, unittest.TestCase):
    target, gpu = "cuda-sim", "sm_90a"


class Broadcasts(unittest.TestCase):
    def test_along_an_empty_axis(self):
        spec = """attn.graph @f(%x: float[N], %gain: float[N|1]) -> (out) {
          %out = attn.map "n" (%x * %gain)
          attn.return %out
        }"""
        call = narrow({"x": np.ones(0), "gain": np.ones(1), "d_out": np.ones(0)})
        for target in ["cpu", "reference"]:
            self.assertEqual(Kernel(spec, target, wrt=())(call)["d_gain"], [0])


unittest.main()
