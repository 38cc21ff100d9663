# RUN: %python %s
"""attn-run's comparisons notice wrong results of any size, and it loses no data to a slip."""

import os
import subprocess
import unittest

import numpy as np
from harness.check import narrow
from harness.inputs import Shape, make_inputs
from harness.tool import EXAMPLES, invoke, report, run, scratch
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

MIXED = """
attn.graph @mixed(%bias: bf16[Q,T], %q: f32[Q,D], %k: f32[T,D], %h: f16[T,D])
    -> (weights: f32, doubled: f32, product: f32, narrowed: bf16, rounded: f32) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %z = attn.map "qt" (%s + %bias)
  %weights = attn.softmax "qt" %z over "t"
  %doubled = attn.map "qt" (2 * %bias)
  %product = attn.einsum "qd,td->qt" %q, %h
  %rounded = attn.map "qt" (f16(%s))
  attn.return %weights, %doubled, %product, %s, %rounded
}"""


def expect(spec, inputs, expected, *flags):
    with scratch() as folder:
        save_file(expected, folder / "expected")
        return invoke(spec, inputs, "--expect", folder / "expected", *flags)


class Comparisons(unittest.TestCase):
    def test_zeros_do_not_pass_for_small_results(self):
        for dtype in [np.float32, bfloat16]:
            inputs = make_inputs("causal", Shape(B=1, H=1, Q=1, T=5000))
            inputs = narrow(inputs | {"v": inputs["v"] * 1e-6}, dtype)
            out = run("causal", inputs)["out"]
            self.assertEqual(expect("causal", inputs, {"out": out}).returncode, 0)
            for wrong in [np.zeros_like(out), out * dtype(1.5)]:
                self.assertIn("MISMATCH", expect("causal", inputs, {"out": wrong}).stdout)

    def test_a_low_score_that_is_dropped_does_not_set_the_scale(self):
        spec = """attn.graph @low(%s: float[Q,T]) -> (kept, top) {
          %z = attn.map "qt" (%s + (if t <= q then 0.0 else -1e9))
          %kept = attn.map "qt" (relu(%z))
          %top = attn.reduce max "qt" %z over "t"
          attn.return %kept, %top
        }"""
        inputs = {"s": np.ones((3, 5), np.float32)}
        for name, x in run(spec, inputs).items():
            self.assertIn("MISMATCH", expect(spec, inputs, {name: 0 * x}).stdout)

    def test_a_result_that_is_small_beside_its_terms_can_still_fail(self):
        inputs = make_inputs("causal", Shape(Q=32, T=32))
        inputs["d_out"] = np.ones(run("causal", inputs)["out"].shape)
        inputs = narrow(inputs | {"v": inputs["v"] + 100}, bfloat16)
        d_q = run("causal", inputs, "--grad")["d_q"]
        for wrong in [0 * d_q, -d_q]:
            self.assertIn("MISMATCH", expect("causal", inputs, {"d_q": wrong}, "--grad").stdout)

    def test_each_result_has_the_tolerance_of_its_sources(self):
        lines = report(MIXED, {}, "--random", "Q=3,T=4,D=5", "--grad", "--wrt", "q", "--check")
        tolerances = {"weights": 2e-5, "doubled": 2e-2, "product": 3e-3, "narrowed": 2e-2}
        for name, tolerance in (tolerances | {"rounded": 3e-3}).items():
            self.assertRegex(lines, rf"(?m)^{name}: error .*tolerance {tolerance:.1e}")

    def test_only_gradients_have_their_tolerance(self):
        lines = report(
            "causal", narrow(make_inputs("causal", Shape())), "--random", "B=2", "--grad", "--check"
        )
        self.assertRegex(lines, r"(?m)^out: error .*tolerance 2.0e-05")
        self.assertRegex(lines, r"(?m)^d_q: error .*tolerance 1.0e-04")

    def test_a_result_that_cancels_is_held_to_its_terms(self):
        # With equal keys, the scores' gradients sum to zero in each query's.
        inputs = narrow(make_inputs("causal", Shape(Q=9, T=9)))
        inputs["k"][:] = inputs["k"][:, :, :1]
        inputs["d_out"] = run("causal", inputs)["out"]
        lines = report("causal", inputs, "--grad", "--check")
        self.assertRegex(lines, r"d_q: error .* terms that cancel .*: ok")
        wrong = {"d_q": np.full_like(inputs["q"], 0.01)}
        self.assertIn("MISMATCH", expect("causal", inputs, wrong, "--grad").stdout)


class Slips(unittest.TestCase):
    def setUp(self):
        self.inputs = narrow(make_inputs("padded", Shape(Q=3, T=5)))

    def assert_refused(self, done, message):
        self.assertEqual(done.returncode, 1)
        self.assertIn(message, done.stderr)

    def test_a_misnamed_input_is_not_made_up(self):
        for name, wrong in [
            ("k", "K"),
            ("q", "query"),
            ("length", "lengths"),
            ("length", "lenght"),
        ]:
            inputs = {wrong if key == name else key: x for key, x in self.inputs.items()}
            done = invoke("padded", inputs, "--random", "T=5")
            self.assert_refused(done, f"holds '{wrong}' but no '{name}'")
        done = invoke("padded", {"x": self.inputs["q"]}, "--random", "T=5")
        self.assert_refused(done, "holds x")

    def test_a_misnamed_gradient_is_not_zero(self):
        out = run("padded", self.inputs)["out"]
        for wrong in ["do", "dout", "dOut", "grad_output", "out_grad"]:
            done = invoke("padded", self.inputs | {wrong: out}, "--grad")
            self.assert_refused(done, f"holds '{wrong}' but no 'd_out'")

    def test_a_misnamed_result_is_not_passed_over(self):
        inputs = {name: self.inputs[name] for name in "qkv"}
        results = run("dense", inputs)
        done = expect("dense", inputs, {"out": results["out"], "LSE": results["lse"]})
        self.assert_refused(done, "holds 'LSE' but no 'lse'")

    def test_no_expectation_is_dropped_in_silence(self):
        out = run("padded", self.inputs)["out"]
        done = expect("padded", self.inputs, {"out": out, "d_q": out})
        self.assertIn("d_q: not a result, so not compared", done.stdout)
        done = expect("padded", self.inputs, {"out": out}, "--expect", "another")
        self.assert_refused(done, "--expect takes one file")

    def test_other_tensors_are_ignored(self):
        inputs = {"q": self.inputs["q"], "w": np.ones(2), "out": np.ones(2)}
        report("padded", inputs, "--random", "G=1,T=5,E=4")

    def test_no_file_that_is_read_is_overwritten(self):
        with scratch() as folder:
            (folder / "spec").write_text(EXAMPLES["padded"].read_text())
            save_file(self.inputs, folder / "inputs")
            save_file(run("padded", self.inputs), folder / "expected")
            os.symlink(folder / "inputs", folder / "link")
            before = {path: path.read_bytes() for path in folder.iterdir()}
            command = ["attn-run", "spec", "--inputs", "inputs", "--expect", "expected"]
            for path in before:
                done = subprocess.run(
                    [*command, "--outputs", path],
                    cwd=folder,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                self.assert_refused(done, "would overwrite")
            self.assertEqual(before, {path: path.read_bytes() for path in folder.iterdir()})


unittest.main()
