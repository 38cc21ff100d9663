# RUN: %python %s
"""Numbers near the ends of their types."""

import unittest

import numpy as np
from harness.check import assert_close, assert_follows_formula, assert_gives, formula, narrow
from harness.explanation import Explanation
from harness.inputs import LAYOUTS, Shape, make_inputs
from harness.tool import EXAMPLES, GPU_FLAGS, cpu_only, not_simulated, run


def with_scores(shape, scores):
    """Inputs whose scores are exactly these, in every row."""
    inputs = make_inputs("dense", shape._replace(D=1))
    inputs["q"][:], inputs["k"][..., 0] = 1, scores
    return inputs


class Scores(unittest.TestCase):
    def test_all_very_low_or_high(self):
        for shape in LAYOUTS:
            for centre in [-120, -1e5, 1e5]:
                with self.subTest(shape=shape, centre=centre):
                    inputs = with_scores(shape._replace(T=67), centre + np.arange(67) % 5)
                    assert_follows_formula("dense", inputs)

    def test_weight_at_the_ends(self):
        spec = """attn.graph @f(%x: f32[N], %m: f32[N]) -> (out) {
          %w = attn.map "n" (weight(%x, %m))
          attn.return %w
        }"""
        x, m, out = np.array(
            [(3, -np.inf, 1), (-np.inf, -np.inf, 0), (-np.inf, 3, 0), (4, 3, 1), (2, 3, 1 / np.e)],
            np.float32,
        ).T.copy()
        assert_gives(spec, {"x": x, "m": m}, {"out": out})

    def test_spread_until_weights_underflow(self):
        for shape in LAYOUTS:
            for ends in [(-200, 0), (0, -200)]:
                assert_follows_formula("dense", with_scores(shape, np.linspace(*ends, shape.T)))

    def test_one_score_far_above_the_rest_in_any_column(self):
        for keys in [48, 53]:
            inputs = make_inputs("dense", Shape(B=keys, H=1, G=1, Q=37, T=keys, D=4))
            inputs["q"][:] = [2, 0, 0, 0]
            inputs["k"][..., 0] = 500 * np.eye(keys)[:, None]
            assert_follows_formula("dense", inputs)

    def test_higher_scores_just_past_the_last_kept_one(self):
        lengths = np.arange(1, 65, dtype=np.int32)
        inputs = make_inputs("padded", Shape(B=64, H=1, G=1, Q=37, T=100, D=4))
        inputs["length"], inputs["q"][:] = lengths, [2, 0, 0, 0]
        inputs["k"][..., 0] = 500 * (np.arange(100) >= lengths[:, None, None])
        assert_follows_formula("padded", inputs)

    def test_a_tiny_scale_of_tiny_queries(self):
        spec = EXAMPLES["dense"].read_text().replace("%s / sqrt(D)", "%s * 1.0e-30")
        for shape in LAYOUTS:
            inputs = narrow(with_scores(shape, np.linspace(-3, 3, shape.T)))
            expected = formula("dense", inputs)
            inputs["q"] *= 1e-8
            inputs["k"] *= 1e38
            assert_gives(spec, inputs, expected)

    @not_simulated
    def test_a_million_keys_of_which_one_dominates(self):
        count = 2**20
        for queries, lanes in [(1, "memory"), (32, "the rows")]:
            for dominant in [0, count - 1]:
                with self.subTest(lanes=lanes, dominant=dominant):
                    scores = np.where(np.arange(count) == dominant, 14, 0.1)
                    inputs = narrow(with_scores(Shape(1, 1, 1, 1, count, 1, 3), scores))
                    inputs["v"] += 1
                    # Every query is the same, so one row of the formula serves.
                    row = formula("dense", inputs)
                    expected = {name: x.repeat(queries, 2) for name, x in row.items()}
                    inputs["q"] = inputs["q"].repeat(queries, 2)
                    if not GPU_FLAGS:
                        self.assertEqual(Explanation("dense", inputs).lanes, [lanes])
                    assert_gives("dense", inputs, expected, targets=["cpu"])

    @not_simulated
    def test_forgetting_at_both_ends_of_a_long_sequence(self):
        count, near = 2**14, 300
        inputs = narrow(make_inputs("forgetting", Shape(1, 1, 1, count, count, 4, 4)))
        out = run("forgetting", inputs)["out"]
        for ends, rows in [(np.s_[:near], np.s_[:near]), (np.s_[-2 * near :], np.s_[-near:])]:
            # The gates have closed on anything further back.
            expected = formula("forgetting", {name: x[:, :, ends] for name, x in inputs.items()})
            assert_close({"out": out[:, :, rows]}, {"out": expected["out"][:, :, rows]})


class HalfPrecision(unittest.TestCase):
    def test_products_beyond_f16(self):
        for shape in LAYOUTS:
            inputs = make_inputs("causal", shape._replace(B=1, T=67, D=128))
            inputs["q"][:] = inputs["k"][:] = 40
            assert_follows_formula("causal", inputs, np.float16)

    def test_sums_beyond_f16(self):
        for shape in LAYOUTS:
            inputs = make_inputs("causal", shape._replace(B=1, H=1, T=4096))
            inputs["v"] = 60000 + 500 * inputs["v"]
            assert_follows_formula("causal", inputs, np.float16)

    def test_an_f32_query_with_an_f16_cache(self):
        for shape in LAYOUTS:
            inputs = make_inputs("paged", shape)
            inputs = narrow(inputs, np.float16) | narrow({"q": inputs["q"]})
            assert_follows_formula("paged", inputs)


class Limits(unittest.TestCase):
    def test_the_widest_window_is_causal(self):
        for shape in LAYOUTS:
            inputs = narrow(make_inputs("causal", shape))
            assert_gives(
                "window", inputs | {"width": np.int32(2**31 - 1)}, formula("causal", inputs)
            )

    def test_the_narrowest_window_is_empty(self):
        inputs = make_inputs("window", Shape()) | {"width": np.int32(-(2**31))}
        assert_follows_formula("window", inputs)

    @cpu_only
    def test_denormals_are_flushed(self):
        inputs = narrow({"x": [[1e-40], [1e-37]], "w": [[1e30]]})
        np.testing.assert_allclose(run("projection", inputs)["out"], [[0], [1e-7]], rtol=1e-6)


unittest.main()
