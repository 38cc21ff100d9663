# RUN: %python %s
"""Dropout's rates, and the pattern that it makes."""

import unittest

import numpy as np
from harness import maths
from harness.check import TARGETS, assert_gives, formula, narrow
from harness.inputs import LAYOUTS, Shape, make_inputs
from harness.tool import EXAMPLES, refusal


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


unittest.main()
