# RUN: %python %s
"""Specs and tensor files, as people and libraries really save them, give what clean ones give."""

import subprocess
import unittest

import ml_dtypes
import numpy as np
from harness.editors import save_every_way
from harness.tool import EXAMPLES, refusal, report, run, scratch
from safetensors.numpy import save_file

REFERENCE = ["--target", "reference"]
SCALE = """
attn.graph @f(%x: float[B,N], %by: float, %gain: bf16, %shift: i32, %ids: i64[B]) -> (out, n) {
  %y = attn.map "bn" (%x * %by * %gain + %shift + %ids[b])
  %n = attn.map "" (%shift + N)
  attn.return %y, %n
}"""
CLEAN = {
    "x": np.float32([[1, 2, 3]]),
    "by": np.float32(2),
    "gain": ml_dtypes.bfloat16(0.5),
    "shift": np.int32(4),
    "ids": np.int64([200]),
}


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


class Specs(unittest.TestCase):
    def test_every_tool(self):
        def use(path):
            sizes = ["--random", "T=2,M=3,N=4", "--grad"]
            return (
                output_of("attn-run", path, *REFERENCE, *sizes, "--outputs", "-"),
                output_of("attn-opt", path),
            )

        def compile_object(path):
            return output_of("attn-compile", path, "--sizes=M=3,N=4", "--cpu=native", "-o", "-")

        clean = EXAMPLES["projection"]
        expected = use(clean)
        with scratch() as folder:
            path = folder / "données d'été 注意.mlir"
            for name, content in save_every_way(clean.read_text()).items():
                with self.subTest(name):
                    path.write_bytes(content)
                    self.assertEqual(use(path), expected)
            path.write_bytes(save_every_way(clean.read_text())["UTF-16"])
            self.assertEqual(compile_object(path), compile_object(clean))

    def test_messages_count_the_same_lines(self):
        with scratch() as folder:
            for name, content in save_every_way(SCALE.replace("%gain +", "%gian +")).items():
                with self.subTest(name):
                    (folder / "spec").write_bytes(content)
                    done = subprocess.run(
                        ["attn-run", folder / "spec"], capture_output=True, check=False
                    )
                    line = 3 if name in ("tabs", "no final newline", "a final comment") else 5
                    self.assertIn(f"spec:{line}:34: error: unknown value", done.stderr.decode())

    def test_what_pasting_brings(self):
        for old, new in [('"bn"', "“bn”"), ("%x * ", "%x\u00a0* ")]:
            self.assertIn("which is not ASCII", refusal(SCALE.replace(old, new), CLEAN))


class Tensors(unittest.TestCase):
    def test_other_types_and_shapes(self):
        for changes in [
            {"x": np.float64([[1, 2, 3]]), "by": 2.0, "gain": 0.5, "shift": 4},
            {"by": 2, "ids": 200},
            {"by": [2.0], "gain": [0.5], "shift": [4]},
            {"shift": np.int16(4), "ids": np.uint16([200])},
            {"shift": np.uint32(4), "ids": np.uint64([200])},
            {"other": np.complex64([1j]), "empty": np.zeros((0, 2)), "é": np.uint16(1)},
        ]:
            with self.subTest(changes):
                results = run(SCALE, CLEAN | changes, *REFERENCE)
                self.assertEqual(results["out"].dtype, (CLEAN | changes)["x"].dtype)
                self.assertEqual(results["out"].tolist(), [[205, 206, 207]])

    def test_narrow_integers_keep_their_values(self):
        for ids in (np.int16([-3, 7]), np.uint16([65535, 7]), np.uint32([2**31, 7])):
            inputs = CLEAN | {"x": np.zeros((2, 1)), "shift": 0, "ids": ids}
            self.assertEqual(run(SCALE, inputs, *REFERENCE)["out"][:, 0].tolist(), ids.tolist())

    def test_empty_tensors(self):
        results = run(SCALE, CLEAN | {"x": np.zeros((0, 3)), "ids": np.int16([])}, "--check")
        self.assertEqual((results["out"].shape, results["n"]), ((0, 3), 7))

    def test_a_list_is_not_a_scalar(self):
        self.assertIn("by must be a scalar", refusal(SCALE, CLEAN | {"by": [2.0, 2.0]}))

    def test_an_expected_scalar_of_shape_1(self):
        with scratch() as folder:
            save_file({"n": np.array([7])}, folder / "n")
            self.assertIn(": ok", report(SCALE, CLEAN, *REFERENCE, "--expect", folder / "n"))


unittest.main()
