# RUN: %python %s
"""Every example's gradient is right in the interpreter, and compiled code agrees with that."""

import unittest

from harness.catalogue import CORES, LAYERS, RECORDINGS
from harness.check import TARGETS, narrow
from harness.derivatives import (
    assert_gradients_match_differences,
    assert_tangents_match_gradients,
)
from harness.inputs import Shape, make_inputs
from harness.tool import invoke, report
from safetensors.numpy import load_file

TINY = Shape(B=2, H=4, G=2, Q=6, T=9, D=3, E=2)
SEVERAL_TILES = Shape(B=2, H=4, G=2, Q=53, T=131, D=7, E=5)
# These have a vector for each query and key, whose gradient is stored.
WARN = {"continuous_batching", "relative_vectors", "simplicial"}


class Examples(unittest.TestCase):
    def test_recorded_gradients(self):
        """The layers' JAX originals gave these in f64."""
        recordings = sorted(RECORDINGS.glob("*/gradients.safetensors"))
        self.assertEqual(len(recordings), 9)
        for expected in recordings:
            name = expected.parent.name
            inputs = load_file(expected.with_stem("inputs"))
            inputs |= load_file(expected.with_stem("cotangents"))
            for target in TARGETS:
                with self.subTest(name, target=target):
                    flags = ["--grad", "--expect", expected, "--target", target]
                    printed = report(name, inputs, *flags)
                    self.assertEqual(printed.count("): ok"), len(load_file(expected)))

    def test_finite_differences_and_tangents(self):
        for name in [*CORES, *LAYERS]:
            with self.subTest(name):
                recorded = RECORDINGS / name / "inputs.safetensors"
                inputs = load_file(recorded) if name in LAYERS else make_inputs(name, TINY)
                assert_gradients_match_differences(name, inputs)
                assert_tangents_match_gradients(name, inputs)

    def test_compiled_gradients(self):
        for name in [*CORES, "flax_decode"]:
            with self.subTest(name):
                inputs = {} if name in LAYERS else narrow(make_inputs(name, SEVERAL_TILES))
                done = invoke(name, inputs, *LAYERS.get(name, ["--random="]), "--grad", "--check")
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertRegex(done.stdout, r"d_\w+: .*: ok")
                self.assertTrue(name in WARN or not done.stderr, done.stderr)


unittest.main()
