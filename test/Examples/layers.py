# RUN: %python %s
"""Whole layers give the results that their JAX originals gave in f64."""

import unittest

from harness.catalogue import LAYERS, RECORDINGS
from harness.check import TARGETS
from harness.tool import report
from safetensors.numpy import load_file


class Layers(unittest.TestCase):
    def test_recorded_results(self):
        for name in LAYERS:
            inputs = load_file(RECORDINGS / name / "inputs.safetensors")
            expected = RECORDINGS / name / "expected.safetensors"
            for target in TARGETS:
                with self.subTest(name, target=target):
                    printed = report(name, inputs, "--expect", expected, "--target", target)
                    self.assertEqual(printed.count("): ok"), len(load_file(expected)))

    def test_larger_shapes_match_the_reference(self):
        for name, flags in LAYERS.items():
            with self.subTest(name):
                self.assertRegex(report(name, {}, *flags, "--check"), r"out: .*: ok")


unittest.main()
