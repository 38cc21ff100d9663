# RUN: %python %s
"""Dropout's rates, and the pattern that it makes."""

import re
import unittest

import numpy as np
from harness import maths
from harness.check import TARGETS, assert_gives, formula, narrow
from harness.derivatives import assert_gradients_match_differences, derive
from harness.inputs import LAYOUTS, Shape, make_inputs
from harness.tool import EXAMPLES, refusal, run


def at_rate(shape, rate):
    return narrow(make_inputs("dropout", shape) | {"rate": float(rate)})


class Dropout(unittest.TestCase):
    def test_rate_0_changes_nothing(self):
        for shape in LAYOUTS:
            inputs = at_rate(shape, 0)
            assert_gives("dropout", inputs, formula("causal", {x: inputs[x] for x in "qkv"}))

    def test_rate_1_gives_zeros(self):
        for shape in LAYOUTS:
            zeros = np.zeros((shape.B, shape.H, shape.Q, shape.E))
            assert_gives("dropout", at_rate(shape, 1), {"out": zeros}, slack=0)

    def test_other_rates_are_refused(self):
        for rate in [-0.1, 1.5, np.nan]:
            for target in TARGETS:
                with self.subTest(rate=rate, target=target):
                    message = refusal("dropout", at_rate(Shape(), rate), "--target", target)
                    self.assertIn("rate", message)

    def test_a_pattern_shared_by_sequences_and_heads(self):
        spec = EXAMPLES["dropout"].read_text().replace("seed (%seed)", 'seed (%seed) shared "bh"')
        for shape in LAYOUTS:
            inputs = at_rate(shape, 0.5)
            q, k, v = (inputs[x].astype(float) for x in "qkv")
            kept = maths.uniform(int(inputs["seed"]), (shape.Q, shape.T)) >= 0.5
            weights = maths.softmax(maths.scores(q, k), maths.age(q, k) >= 0)
            assert_gives(spec, inputs, {"out": maths.mix(2 * kept * weights, v)})


def twice(first="", second=""):
    """Two dropouts of one input and one seed, of which one is in a callee."""
    return f"""
    attn.graph @layer(%x: float[T,M], %seed: i64) -> (out) {{
      %y = attn.dropout "tm" %x rate (0.5) seed (%seed) {second}
      attn.return %y
    }}
    attn.graph @model(%x: float[T,M], %seed: i64) -> (a, b) {{
      %a = attn.dropout "tm" %x rate (0.5) seed (%seed) {first}
      %b = attn.call @layer(%x, %seed)
      attn.return %a, %b
    }}"""


class Streams(unittest.TestCase):
    def setUp(self):
        self.inputs = {"x": np.ones((100, 90), np.float32), "seed": np.int64(7)}

    def pattern(self, stream):
        return 2.0 * (maths.uniform(7, (100, 90), stream) >= 0.5)

    def test_each_dropout_has_its_own(self):
        a, b = self.pattern(0), self.pattern(1)
        self.assertAlmostEqual((a * b).mean(), 1, delta=0.06)
        assert_gives(twice(), self.inputs, {"a": a, "b": b}, slack=0)

    def test_one_that_is_named_is_shared_and_not_given_out(self):
        for first, second, a, b in [("stream 5", "stream 5", 5, 5), ("", "stream 0", 1, 0)]:
            expected = {"a": self.pattern(a), "b": self.pattern(b)}
            assert_gives(twice(first, second), self.inputs, expected, slack=0)

    def test_a_gradient_drops_what_each_did(self):
        assert_gradients_match_differences(twice(), self.inputs)
        x = self.inputs["x"]
        results = run(twice(), self.inputs | {"d_b": x}, "--grad")
        np.testing.assert_array_equal(results["d_x"], self.pattern(1))

    def test_a_derivative_saved_without_streams_keeps_its_pattern(self):
        inputs = at_rate(Shape(), 0.5)
        for flag, extra in [("gradient", ["d_out"]), ("tangent", ["t_q", "t_k", "t_v"])]:
            current = derive("dropout", f"--attn-{flag}" + "=wrt=q,k,v")
            saved = re.sub(r" stream \d+", "", current)
            self.assertGreater(saved.count("attn.dropout"), 1)
            like = inputs | run("dropout", inputs)
            call = inputs | {name: like[name[2:]] for name in extra}
            assert_gives(saved, call, run(current, call, "--target", "reference"), slack=5)


unittest.main()
