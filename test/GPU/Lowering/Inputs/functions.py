import math
import unittest

import numpy as np
from harness.tool import run

RANDOM = np.random.default_rng(0)
SPECIAL = np.array([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan], np.float32)


def between(low, high):
    return RANDOM.uniform(low, high, 400).astype(np.float32)


def magnitudes(low, high):
    return np.exp(between(math.log(low), math.log(high)))


def signed(x):
    return np.concatenate([x, -x])


def evaluate(expression, **inputs):
    declared = ", ".join(f"%{name}: float[N]" for name in inputs)
    spec = f"""attn.graph @f({declared}) -> (out) {{
      %o = attn.map "n" ({expression})
      attn.return %o
    }}"""
    return run(spec, inputs, "--target", "cuda-sim")["out"]


def relative_error(expression, exact, **inputs):
    """The kernel subtracts the exact value itself, in parts, as results are only f32."""
    parts = {}
    for name in "abc":
        parts[name] = exact.astype(np.float32)
        exact = exact - parts[name]
    error = evaluate(f"f32((f64({expression}) - %a - %b - %c) / %a)", **inputs, **parts)
    return np.abs(error).max()


ANGLES = signed(magnitudes(1e-3, 1e12))
# The function, where to try it, and the errors allowed in f32 and in f64.
FUNCTIONS = [
    ("exp", np.exp, between(-8, 8), 1e-6, 5e-16),
    ("log", np.log, np.concatenate([magnitudes(1e-30, 1e30), between(0.9, 1.1)]), 3e-7, 7e-16),
    ("tanh", np.tanh, signed(np.concatenate([magnitudes(1e-8, 30), between(0, 1)])), 6e-7, 7e-16),
    ("sin", np.sin, ANGLES, 3e-7, 5e-16),
    ("cos", np.cos, ANGLES, 3e-7, 5e-16),
    ("rsqrt", lambda x: 1 / np.sqrt(x), magnitudes(1e-10, 1e10), 2e-7, 5e-16),
]


class Functions(unittest.TestCase):
    def test_accuracy(self):
        for name, function, x, single, double in FUNCTIONS:
            for operand, allowed in [("%x", single), ("f64(%x)", double)]:
                with self.subTest(name=name, operand=operand):
                    exact = function(x.astype(np.float64))
                    self.assertLess(relative_error(f"{name}({operand})", exact, x=x), allowed)

    def test_angles_too_large_to_reduce_give_nan(self):
        x = signed(np.array([2**45, 2**46, 1e20, 3e38], np.float32))
        for name, function in [("sin", np.sin), ("cos", np.cos)]:
            expected = np.where(abs(x) > 2**45, np.nan, function(x.astype(np.float64)))
            np.testing.assert_allclose(evaluate(f"{name}(%x)", x=x), expected, rtol=1e-6)

    def test_the_accuracy_of_powers(self):
        x, y = magnitudes(1e-2, 1e4), between(-3, 3)
        exact = x.astype(np.float64) ** y
        self.assertLess(relative_error("pow(%x, %y)", exact, x=x, y=y), 7e-8)
        self.assertLess(relative_error("pow(f64(%x), f64(%y))", exact, x=x, y=y), 1e-14)

    def test_special_values(self):
        x, y = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
        with np.errstate(all="ignore"):
            cases = [(f"{name}({{x}})", function(x)) for name, function, *_ in FUNCTIONS]
            cases.append(("pow({x}, {y})", x**y))
        for call, expected in cases:
            for operands in [{"x": "%x", "y": "%y"}, {"x": "f64(%x)", "y": "f64(%y)"}]:
                expression = call.format(**operands)
                with self.subTest(expression):
                    got = evaluate(f"f32({expression})", x=x, y=y)
                    np.testing.assert_allclose(got, expected, rtol=1e-6)

    def test_double_beyond_the_range_of_single(self):
        x = np.array([-740, -700, 0.5, 700, 709.5, 710, -746], np.float32)
        expected = [*x[:-2], np.inf, -np.inf]
        np.testing.assert_allclose(evaluate("f32(log(exp(f64(%x))))", x=x), expected, rtol=1e-5)

    def test_division_rounds_down(self):
        x = np.arange(-30, 30, dtype=np.float32)
        for divisor in [1, 7, 8, -7]:
            got = evaluate(f"100 * (i64(%x) div {divisor}) + i64(%x) mod {divisor} + 0.0", x=x)
            np.testing.assert_array_equal(got, 100 * (x // divisor) + x % divisor)


if __name__ == "__main__":
    unittest.main()
