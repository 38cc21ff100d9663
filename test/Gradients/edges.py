# RUN: %python %s
"""Attention's gradient where kernels tend to go wrong."""

import unittest

import numpy as np
from harness.check import TARGETS, assert_close, narrow
from harness.derivatives import assert_compiles_to_the_reference, made_up, with_cotangents
from harness.explanation import Explanation
from harness.inputs import Shape, make_inputs
from harness.tool import EXAMPLES, invoke, report, run
from ml_dtypes import bfloat16

SHAPE = Shape(B=2, H=2, G=1, Q=50, T=130, D=8, E=8)


def make_call(name, shape=SHAPE, **changes):
    inputs = narrow(make_inputs(name, shape) | changes)
    B, H, _, Q, _, _, E = shape
    return inputs | made_up({"out": np.empty((B, H, Q, E), np.float32)}, "d_")


def variant(name, *replacements):
    text = EXAMPLES[name].read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


class Exclusion(unittest.TestCase):
    def test_a_row_with_no_key(self):
        call = make_call("padded", length=[0, 70])
        for target in TARGETS:
            results = run("padded", call, "--grad", "--target", target)
            for name in ("d_q", "d_k", "d_v"):
                np.testing.assert_array_equal(results[name][0], 0)
                self.assertTrue(np.isfinite(results[name]).all() and results[name][1].any())

    def test_garbage_behind_the_mask(self):
        # One query takes separate sweeps, and many take the merged one.
        for shape in (SHAPE, SHAPE._replace(Q=1)):
            call = make_call("padded", shape, length=[101, 7])
            clean = run("padded", call, "--grad")
            call["k"][0, :, 101:], call["v"][0, :, 101:] = np.nan, np.inf
            call["k"][1, :, 7:], call["v"][1, :, 7:] = -np.inf, np.nan
            for target in TARGETS:
                assert_close(run("padded", call, "--grad", "--target", target), clean)

    def test_a_real_nan_spreads_only_where_it_is_seen(self):
        call = make_call("window", width=9)
        call["q"][0, 0, 20, 0] = np.nan
        assert_compiles_to_the_reference("window", call, "--grad")
        self.assertEqual(np.isnan(run("window", call, "--grad")["d_v"][..., 0]).sum(), 9)

    def test_minus_infinity_in_a_bias(self):
        call = make_call("rel_bias")
        call["table"][:, 40:] = -np.inf
        assert_compiles_to_the_reference("rel_bias", call, "--grad")
        results = run("rel_bias", call, "--grad")
        self.assertTrue(all(np.isfinite(x).all() for x in results.values()))
        np.testing.assert_array_equal(results["d_table"][:, 40:], 0)

    def test_a_row_of_nothing_but_fills(self):
        spec = variant("masked", ("(%mask)", "(%mask) fill -1e30"))
        call = make_call("masked", SHAPE._replace(T=400))
        self.assertGreater(Explanation(spec, call, "--grad").dead[-1], 0.25)
        call["mask"][0, 0, 17] = False
        assert_compiles_to_the_reference(spec, call, "--grad")


class Values(unittest.TestCase):
    def test_awkward_and_empty_sizes(self):
        for shape in [
            Shape(B=1, H=7, G=1, Q=17, T=97, D=40, E=1),
            Shape(B=1, H=1, G=1, Q=95, T=300, D=700, E=19),
            SHAPE._replace(Q=200, T=3),
            SHAPE._replace(B=0),
            SHAPE._replace(Q=0),
            SHAPE._replace(T=0),
        ]:
            with self.subTest(shape=shape):
                assert_compiles_to_the_reference("causal", make_call("causal", shape), "--grad")

    def test_scores_far_from_zero(self):
        spec = variant("causal", ("sqrt(D)", "sqrt(D) - 120"))
        assert_compiles_to_the_reference(spec, make_call("causal"), "--grad")

    def test_dropout_of_nothing_and_of_everything(self):
        plain = run("causal", make_call("causal"), "--grad")
        flags = ["--grad", "--wrt", "q,k,v"]
        assert_close(run("dropout", make_call("dropout", rate=np.float32(0)), *flags), plain)
        for x in run("dropout", make_call("dropout", rate=np.float32(1)), "--grad").values():
            np.testing.assert_array_equal(x, 0)

    def test_each_gradient_has_the_type_of_its_input(self):
        call = make_call("causal")
        call |= {"k": call["k"].astype(np.float16), "v": call["v"].astype(bfloat16)}
        results = run("causal", call, "--grad", "--check")
        self.assertEqual(
            [results["d_" + x].dtype for x in "qkv"], [np.float32, np.float16, bfloat16]
        )

    def test_a_dense_bias(self):
        bias = np.random.default_rng(0).standard_normal((SHAPE.H, SHAPE.Q, SHAPE.T), np.float32)
        spec = variant("rel_bias", ("[H,Q+T-1]", "[H,Q,T]"), ("t - q + Q - 1", "q, t"))
        assert_compiles_to_the_reference(spec, make_call("rel_bias", table=bias), "--grad")

    def test_the_largest_score(self):
        spec = """attn.graph @f(%q: float[B,H,Q,D], %k: float[B,G,T,D]) -> (out) {
          %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
          %z = attn.map "bhqt" (%s / sqrt(D))
          %out = attn.reduce max "bhqt" %z over "t"
          attn.return %out
        }"""
        inputs = narrow(make_inputs("dense", SHAPE._replace(D=7)))
        assert_compiles_to_the_reference(spec, with_cotangents(spec, inputs), "--grad")


class Calls(unittest.TestCase):
    def test_an_absent_gradient_is_zero(self):
        call = make_call("dense")
        zero_lse = {"d_lse": np.zeros(call["q"].shape[:3], np.float32)}
        assert_close(run("dense", call, "--grad"), run("dense", call | zero_lse, "--grad"))
        del call["d_out"]
        self.assertIn("no file holds d_out or d_lse", invoke("dense", call, "--grad").stderr)

    def test_only_what_is_asked_for_is_computed(self):
        call = make_call("causal")
        self.assertEqual(run("causal", call, "--grad", "--wrt", "v").keys(), {"out", "d_v"})
        self.assertNotIn("delta", report("causal", call, "--grad", "--wrt", "v", "--explain"))


class Resources(unittest.TestCase):
    def test_same_bits_at_any_thread_count(self):
        one_head = Shape(B=1, H=1, G=1, Q=300, T=700, D=16, E=16)
        for name, shape in [("causal", one_head), ("rel_bias", SHAPE), ("paged", SHAPE)]:
            with self.subTest(name):
                call = make_call(name, shape)
                runs = [run(name, call, "--grad", "--threads", n) for n in "125"]
                bits = {b"".join(x.tobytes() for _, x in sorted(its.items())) for its in runs}
                self.assertEqual(len(bits), 1)

    def test_one_sweep_that_skips_the_same_tiles(self):
        tokens = 4096
        call = make_call("window", Shape(B=1, H=1, G=1, Q=tokens, T=tokens, D=4, E=4), width=256)
        both = Explanation("window", call, "--grad")
        forward, _, backward = both.flops
        self.assertAlmostEqual(backward / forward, 2.5, delta=0.02)
        self.assertAlmostEqual(both.dead[0], both.dead[-1], delta=0.01)
        # Partial sums are padded to a panel, which is twice as wide with AVX-512.
        self.assertLess(both.workspace, tokens * tokens * 3 // 4)


unittest.main()
