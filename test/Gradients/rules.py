# RUN: %python %s
"""The derivative of each op and function, in both modes and on both targets."""

import unittest

import numpy as np
from harness.check import assert_gives, narrow
from harness.derivatives import (
    assert_compiles_to_the_reference,
    assert_gradients_match_differences,
    assert_tangents_match_gradients,
    derive,
)

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((2, 3, 11))
INPUTS = {"x": X, "y": Y, "at": RANDOM.integers(0, 11, 11), "on": RANDOM.random((3, 11)) < 0.4}


def graph(*ops, shapes="%x: float[B,T], %y: float[B,T], %at: i64[T], %on: bool[B,T]"):
    """The ops make %0, %1 and so on, and all are returned."""
    body = "\n".join(f"%{i} = attn.{op}" for i, op in enumerate(ops))
    names = ", ".join(f"r{i}" for i in range(len(ops)))
    values = ", ".join(f"%{i}" for i in range(len(ops)))
    return f"attn.graph @f({shapes}) -> ({names}) {{\n{body}\nattn.return {values}\n}}"


def maps(*expressions):
    return graph(*(f'map "bt" ({text})' for text in expressions))


class Rules(unittest.TestCase):
    def check(self, spec, inputs=INPUTS):
        backward = assert_gradients_match_differences(spec, inputs)
        forward = assert_tangents_match_gradients(spec, inputs)
        assert_compiles_to_the_reference(spec, narrow(backward), "--grad")
        assert_compiles_to_the_reference(derive(spec, "--attn-tangent"), narrow(forward))

    def test_functions(self):
        names = ["-", "abs", "exp", "tanh", "sigmoid", "erf", "sin", "cos", "relu"]
        anywhere = [f"{f}(%x) * %y" for f in names]
        positive = [f"{f}(1 + %x * %x)" for f in ("log", "log1p", "sqrt", "rsqrt")]
        binary = ["%x / (2 + %y * %y) - %y", "min(%x, %y)", "max(%x, %y)", "weight(%x, %y + 9)"]
        powers = ["pow(%x, 2)", "pow(%x, 3)", "pow(1 + abs(%x), %y)", "cos(f64(%x) * %y) * %x"]
        self.check(maps(*anywhere, *positive, *binary, *powers))

    def test_reads(self):
        self.check(
            maps(
                "%x[b, %at[t]] * %y[0, T - 1 - t] + %y",
                "if t > 0 then %x[b, t - 1] else %y",
                "if %y > 0 then sqrt(%y) else %x[b, t div 2]",
                "if %on then %x[b, 0] * %y else 1",
            )
        )

    def test_products(self):
        self.check(
            graph(
                'einsum "bt,ct->bc" %x, %y {stored}',
                'einsum "bb" %0',
                'einsum "bb->b" %0',
                'einsum "bt,bu,cu->ct" %x, %y, %x',
                'einsum "bt,bt->(tb)n" %x, %y sizes (n = 2)',
            )
        )

    def test_a_letter_twice_in_a_group(self):
        spec = graph('einsum "(tt),t->" %x, %y', shapes="%x: float[T*T], %y: float[T]")
        assert_gradients_match_differences(spec, {"x": X[0, :9], "y": Y[0, :3]})

    def test_moves(self):
        self.check(
            graph(
                'concat "bt" %x, %y, %x along "t"',
                'slice "bt" %0 along "t" from 3 to 2*T',
                'pad "bt" %1 along "t" before 2 after 1 fill 1.0',
                'rearrange "b(nt)->tbn" %2 sizes (n = 2)',
                'pad "bt" %x along "t" after T excluded',
                'map "bt" (%4 + %2)',
            )
        )

    def test_masks(self):
        self.check(
            graph(
                'mask "bt" %x where (%on)',
                'mask "bt" %x where (t < 5) fill (%y * %y)',
                'map "bt" (%0 + %y)',
                'reduce sum "bt" %2 over "t"',
                'reduce max "bt" %2 over "bt"',
            )
        )

    def test_scans(self):
        ways = ["", "reverse", "exclusive", "reverse exclusive"]
        ways += [f"{way} segments %on" for way in ways]
        scans = [f'scan {kind} "bt" %x over "t" {way}' for kind in ("sum", "max") for way in ways]
        # An empty maximum is -inf, whose differences are left out.
        self.check(graph(*scans))

    def test_writes(self):
        self.check(
            graph(
                'update "bt" %x[b, %at[t]] = %y where (%on)',
                'map "bt" (%0 * %y)',
                'update "bt" %1[b, t div 2] = %x',
                'scatter "bt" %1 into [T] at [%at[t] - b]',
            )
        )

    def test_joint_softmax_and_its_lse(self):
        self.check("""
            attn.graph @f(%x: float[B,T], %y: float[B,T], %at: i64[T], %on: bool[B,T])
                -> (p, entropy, lse) {
              %m = attn.map "bt" (if %on then -inf else %y)
              %p, %r, %lse = attn.softmax "bt" %x over "t", "bt" %m over "t"
              %terms = attn.map "bt" (%r * log(%r))
              %entropy = attn.reduce sum "bt" %terms over "t"
              attn.return %p, %entropy, %lse
            }""")

    def test_inputs_that_broadcast(self):
        shapes = "%x: float[...,B,T], %y: float[...|1,B|1,T|1]"
        spec = graph('map "...bt" (%x * tanh(%y))', shapes=shapes)
        for shape in [(2, 1, 1, 11), (1, 4, 3, 1)]:
            x, y = RANDOM.standard_normal((2, 4, 3, 11)), RANDOM.standard_normal(shape)
            self.check(spec, {"x": x, "y": y})


class Conventions(unittest.TestCase):
    def assert_gradient(self, ops, x, d_y, d_x):
        spec = f"attn.graph @f(%x: float[T]) -> (y) {{\n{ops}\nattn.return %y\n}}"
        inputs = narrow({"x": np.float64(x), "d_y": np.float64(d_y)})
        assert_gives(derive(spec, "--attn-gradient=part=backward"), inputs, {"d_x": d_x})

    def assert_with_results(self, ops, x, d_y, y, d_x):
        spec = f"attn.graph @f(%x: float[T]) -> (y) {{\n{ops}\nattn.return %y\n}}"
        inputs = narrow({"x": np.float64(x), "d_y": np.float64(d_y)})
        assert_gives(derive(spec, "--attn-gradient"), inputs, {"y": y, "d_x": d_x})

    def test_ties_share_a_maximum(self):
        op = '%y = attn.reduce max "t" %x over "t"'
        self.assert_with_results(op, [5, 1, 5, 5], 6, 5, [2, 0, 2, 2])

    def test_ties_share_a_running_maximum(self):
        op = '%y = attn.scan max "t" %x over "t"'
        x, d_y = [2, 1, 2, 3, 3], [1, 2, 4, 8, 16]
        self.assert_with_results(op, x, d_y, [2, 2, 2, 3, 3], [5, 0, 2, 16, 8])

    def test_stop_gradient(self):
        ops = '%c = attn.stop_gradient %x\n%y = attn.map "t" (%x * %c)'
        self.assert_gradient(ops, [2, 3], [1, 1], [2, 3])

    def test_a_value_with_many_readers(self):
        lines = [f'%s{i + 1} = attn.map "t" (%s{i} + %x)' for i in range(599)]
        ops = "\n".join(['%s0 = attn.map "t" (%x)', *lines, '%y = attn.map "t" (%s599)'])
        self.assert_gradient(ops, [2, 3], [1, 2], [600, 1200])

    def test_an_arm_that_is_not_chosen(self):
        op = '%y = attn.map "t" (if %x == 0 then 0 else 1 / %x)'
        self.assert_gradient(op, [0, 2], [1, 1], [0, -0.25])

    def test_rounding_and_kinks(self):
        op = '%y = attn.map "t" (bf16(%x) + floor(%x) + i64(%x) + relu(%x) + abs(%x))'
        self.assert_gradient(op, [0, 1.3], [1, 1], [1.5, 3])


unittest.main()
