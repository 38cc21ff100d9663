# RUN: %python %s
"""A call with an f64 tensor keeps the digits of f64 everywhere."""

import math
import unittest

import numpy as np
from harness.check import assert_close, assert_gives, formula
from harness.derivatives import derive, with_cotangents
from harness.inputs import FEW_ROWS, MANY_ROWS, make_inputs
from harness.tool import cpu_only, refusal, report, run
from ml_dtypes import bfloat16

FUNCTIONS = {
    "exp(%x)": np.exp,
    "log(abs(%x))": lambda x: np.log(abs(x)),
    "log1p(abs(%x))": lambda x: np.log1p(abs(x)),
    "tanh(%x)": np.tanh,
    "erf(%x)": np.vectorize(math.erf),
    "sigmoid(%x)": lambda x: 1 / (1 + np.exp(-x)),
    "weight(-abs(%x), 0.0)": lambda x: np.exp(-abs(x)),
    "rsqrt(abs(%x))": lambda x: abs(x) ** -0.5,
    "pow(abs(%x), 0.7)": lambda x: abs(x) ** 0.7,
    "sin(%x)": np.sin,
}
BIASED = """attn.graph @biased(%gain: float, %x: float[Q,T], %bias: float[T], %by: f32)
    -> (out, wide: real, narrow: f32) {
  %out = attn.map "qt" (%gain * (%x + %bias[t] - %bias[0]) * %by)
  attn.return %out, %out, %out
}"""


def maps(expressions):
    """A spec with the result `y<i>` for each expression of `%x`."""
    names = [f"y{i}" for i in range(len(expressions))]
    lines = [f'%{y} = attn.map "t" ({text})' for y, text in zip(names, expressions, strict=True)]
    body = "\n".join([*lines, "attn.return " + ", ".join("%" + y for y in names)])
    return f"attn.graph @maps(%x: float[T]) -> ({', '.join(names)}) {{\n{body}\n}}"


@cpu_only
class Accuracy(unittest.TestCase):
    def test_examples_follow_their_formulas(self):
        cases = [("causal", MANY_ROWS), ("paged", FEW_ROWS), ("forgetting", MANY_ROWS)]
        for name, shape in [*cases, ("softcap", FEW_ROWS), ("projection", MANY_ROWS)]:
            with self.subTest(name):
                inputs = {key: np.asarray(x) for key, x in make_inputs(name, shape).items()}
                self.assertEqual(run(name, inputs, "--target", "reference")["out"].dtype, "f8")
                assert_gives(name, inputs, formula(name, inputs))

    def test_gradients_agree_with_the_interpreter(self):
        for name in ("rel_bias", "dropout"):
            with self.subTest(name):
                inputs = with_cotangents(name, make_inputs(name, MANY_ROWS))
                self.assertIn("(tolerance 1.0e-12): ok", report(name, inputs, "--grad", "--check"))

    def test_functions(self):
        sizes = np.concatenate([np.geomspace(1e-300, 1, 99), np.linspace(0.01, 30, 3000)])
        x = np.concatenate([sizes, -sizes])
        results = run(maps(list(FUNCTIONS)), {"x": x})
        for i, (text, function) in enumerate(FUNCTIONS.items()):
            np.testing.assert_allclose(results[f"y{i}"], function(x), rtol=1e-14, err_msg=text)

    def test_functions_at_their_edges(self):
        x = np.array([0, 700, -700, 800, -800, np.inf, -np.inf, np.nan])
        results = run(maps(["exp(%x)", "log(%x)", "tanh(%x)", "erf(%x)"]), {"x": x})
        with np.errstate(all="ignore"):
            for i, function in enumerate([np.exp, np.log, np.tanh, np.vectorize(math.erf)]):
                np.testing.assert_allclose(results[f"y{i}"], function(x), rtol=1e-14)

    def test_literals_survive_a_derivative(self):
        spec = """attn.graph @literals(%x: float[T]) -> (out) {
          %padded = attn.pad "t" %x along "t" after 1 fill 0.3
          %out = attn.map "t" (0.7978845608028654 * %padded * cos(f64(%padded) * 0.1) + 1 / sqrt(T))
          attn.return %out
        }"""
        x = np.linspace(1, 2, 3)
        y, gain = np.append(x, 0.3), 0.7978845608028654
        expected = {
            "out": gain * y * np.cos(y * 0.1) + 1 / math.sqrt(3),
            "d_x": gain * (np.cos(x * 0.1) - 0.1 * x * np.sin(x * 0.1)),
        }
        assert_gives(derive(spec, "--attn-gradient"), {"x": x, "d_out": np.ones(4)}, expected)

    def test_only_written_casts_round(self):
        x = np.array([0.1, 1e9 + 0.5, 1e300])
        spec = maps(["f32(%x)", "f32(f64(%x))", "bf16(%x)", "real(f64(%x))", "f64(%x) * 1e-300"])
        with np.errstate(over="ignore"):
            expected = [np.float32(x), np.float32(x), x.astype(bfloat16), x, x * 1e-300]
        for target in ("cpu", "reference"):
            results = run(derive(spec), {"x": x}, "--target", target)
            for i, wanted in enumerate(expected):
                np.testing.assert_array_equal(results[f"y{i}"], np.float64(wanted))

    def test_a_fill_keeps_a_weight_that_f32_would_lose(self):
        spec = """attn.graph @filled(%q: float[Q,D], %k: float[T,D], %v: float[T,E]) -> (out) {
          %s = attn.einsum "qd,td->qt" %q, %k
          %m = attn.mask "qt" %s where (t < 4) fill -1000
          %p = attn.softmax "qt" %m over "t"
          %out = attn.einsum "qt,te->qe" %p, %v
          attn.return %out
        }"""
        v = np.zeros((404, 1))
        v[4:] = 1
        inputs = {"q": np.full((40, 1), -800.0), "k": np.ones((404, 1)), "v": v}
        assert_gives(spec, inputs, {"out": np.full((40, 1), 100 * math.exp(-200))})


@cpu_only
class Types(unittest.TestCase):
    def test_any_f64_tensor_decides(self):
        x, bias = np.ones((2, 3), np.float32), 1.7e9 + np.arange(3.0)
        for target in ("cpu", "reference"):
            inputs = {"gain": 0.3, "x": x, "bias": bias}
            results = run(BIASED, inputs, "--set", "by=0.1", "--target", target)
            self.assertEqual(
                [results[y].dtype for y in ("out", "wide", "narrow")], ["f4", "f8", "f4"]
            )
            assert_close(results, dict.fromkeys(results, 0.3 * (x + np.arange(3.0)) * 0.1))

    def test_scalars_do_not(self):
        ones = np.ones((2, 3), np.float32)
        inputs = {"gain": 0.3, "x": ones, "bias": ones[0], "by": 0.1}
        for target in ("cpu", "cuda-sim"):
            results = run(BIASED, inputs, "--target", target)
            self.assertEqual({y.dtype for y in results.values()}, {ones.dtype})
            assert_close(results, dict.fromkeys(results, ones * 0.03))

    def test_a_gpu_refuses(self):
        message = refusal("causal", make_inputs("causal", FEW_ROWS), "--target", "cuda-sim")
        self.assertIn("for a GPU, cast it to f32", message)


unittest.main()
