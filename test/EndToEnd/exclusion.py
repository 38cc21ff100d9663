# RUN: %python %s
"""What is excluded has no influence, and a finite fill is plain arithmetic."""

import unittest

import numpy as np
from harness import maths
from harness.check import assert_follows_formula, assert_gives, formula, narrow
from harness.inputs import LAYOUTS, Shape, make_inputs
from harness.tool import EXAMPLES, run


def variant(name, old, new):
    text = EXAMPLES[name].read_text()
    assert old in text
    return text.replace(old, new)


class RowsWithNoKey(unittest.TestCase):
    def assert_zeros(self, name, inputs, where):
        assert_follows_formula(name, inputs)
        np.testing.assert_array_equal(run(name, narrow(inputs))["out"][where], 0)

    def test_a_row_of_the_mask_is_false(self):
        for shape in LAYOUTS:
            inputs = make_inputs("masked", shape)
            inputs["mask"][0, 0, -1] = False
            self.assert_zeros("masked", inputs, np.s_[0, 0, -1])

    def test_a_length_is_not_positive(self):
        for shape in LAYOUTS:
            inputs = make_inputs("padded", shape._replace(B=3)) | {"length": [0, 7, -5]}
            self.assert_zeros("padded", inputs, np.s_[::2])

    def test_queries_before_the_first_key(self):
        self.assert_zeros("causal", make_inputs("causal", Shape(Q=5, T=2)), np.s_[:, :, :3])

    def test_their_lse_is_minus_infinity(self):
        spec = variant("masked", "%p = ", "%p, %lse = ")
        spec = spec.replace("(out)", "(out, lse)").replace("return %o", "return %o, %lse")
        for shape in LAYOUTS:
            inputs = narrow(make_inputs("dense", shape))
            expected = formula("dense", inputs)
            expected["out"][1], expected["lse"][1] = 0, -np.inf
            mask = np.ones((2, 1, 1, shape.T), bool)
            mask[1] = False
            assert_gives(spec, inputs | {"mask": mask}, expected)


class LateKeys(unittest.TestCase):
    def test_only_the_last_key_is_seen(self):
        for shape in LAYOUTS:
            inputs = narrow(make_inputs("masked", shape))
            inputs["mask"][:] = np.arange(shape.T) == shape.T - 1
            last = np.tile(inputs["v"][:, :, -1:], (1, shape.H, shape.Q, 1))
            assert_gives("masked", inputs, {"out": last})

    def test_minus_infinity_in_a_bias(self):
        for shape in LAYOUTS:
            inputs = make_inputs("rel_bias", shape)
            table, half = inputs["table"], (shape.Q + shape.T) // 2
            table[0, :half] = table[1, half:] = table[2] = -np.inf
            assert_follows_formula("rel_bias", inputs)


class NotANumber(unittest.TestCase):
    def test_behind_a_length(self):
        for shape in LAYOUTS:
            for dtype in [np.float32, np.float16]:
                inputs = narrow(make_inputs("padded", shape) | {"length": [101, 1]}, dtype)
                expected = formula("padded", inputs)
                for name in "kv":
                    inputs[name][0, :, 101:] = inputs[name][1, :, 1:] = np.nan
                    inputs[name][:, :, 102::3] = np.inf
                assert_gives("padded", inputs, expected)

    def test_behind_a_scattered_mask(self):
        for shape in LAYOUTS:
            inputs = narrow(make_inputs("masked", shape))
            inputs["mask"][..., ::7] = False
            expected = formula("masked", inputs)
            inputs["k"][:, :, ::7], inputs["v"][:, :, ::7] = -np.inf, np.nan
            assert_gives("masked", inputs, expected)

    def test_behind_a_mask_in_an_einsum_of_many_operands(self):
        spec = """
        attn.graph @many(%q: float[Q,D], %k: float[T,D], %v: float[T,E], %n: i32) -> (out) {
          %kept = attn.mask "td" %k where (t < %n)
          %o = attn.einsum "qd,td,te->qe" %q, %kept, %v
          attn.return %o
        }"""
        q, k, v = np.random.default_rng(0).standard_normal((3, 50, 8), np.float32)
        # With one query, q meets k first. With many, k meets v.
        for text, rows in [(spec, 50), (spec.replace("[Q,D]", "[1,D]"), 1)]:
            for n in [0, 30]:
                inputs = {"q": q[:rows] if n else np.nan * q[:rows], "k": k, "v": v.copy(), "n": n}
                inputs["v"][n:] = np.nan
                assert_gives(text, inputs, {"out": np.float64(q[:rows]) @ k[:n].T @ v[:n]})

    def test_in_a_key_reaches_only_the_rows_that_see_it(self):
        self.check_seen("k", np.s_[:])

    def test_in_a_value_reaches_only_that_element_of_those_rows(self):
        self.check_seen("v", 2)

    def check_seen(self, spoilt, elements):
        for name in ["causal", "sigmoid"]:
            for shape in [Shape(Q=50, T=300), Shape(H=1, Q=3, T=300)]:
                inputs = narrow(make_inputs(name, shape))
                expected = formula(name, inputs)
                inputs[spoilt][1, 0, -2, 2] = np.nan
                expected["out"][1, :, -2:, elements] = np.nan
                assert_gives(name, inputs, expected)


class FiniteFills(unittest.TestCase):
    def check(self, fill, scale=1):
        spec = variant("masked", "where (%mask)", f"where (%mask) fill {fill}")
        for shape in LAYOUTS:
            inputs = narrow(make_inputs("masked", shape))
            inputs["q"][..., 0], inputs["k"][..., 0] = 1, scale
            inputs["mask"][0, 0, ::17] = False
            logits = maths.scores(inputs["q"].astype(float), inputs["k"])
            expected = maths.attend(np.where(inputs["mask"], logits, fill), inputs["v"])
            np.testing.assert_allclose(expected[0, 0, 0], inputs["v"][0, 0].mean(0), atol=1e-6)
            assert_gives(spec, inputs, {"out": expected}, slack=max(1, abs(scale) / 30))

    def test_a_filled_row_averages_the_values(self):
        self.check(-1e30)

    def test_a_mild_fill_has_weight(self):
        self.check(-2.0)

    def test_a_low_fill_has_weight_beside_scores_as_low(self):
        self.check(-1000.0, scale=-1000 * np.sqrt(Shape().D))


unittest.main()
