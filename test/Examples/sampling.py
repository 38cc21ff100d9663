# RUN: %python %s
"""--check samples rows where the whole reference costs too much."""

import re
import unittest

from harness.catalogue import CORES, LAYERS
from harness.check import narrow
from harness.inputs import Shape, make_inputs
from harness.tool import invoke, refusal, report

SAMPLE = re.compile(r"(\w+): error .* in a sample of (\d+) of its (\d+) elements .*: ok")
# What is sampled must be exactly what the whole reference gives.
EXACTLY = ["--target", "reference", "--check", "--tolerance", "0"]


class Sampling(unittest.TestCase):
    def assert_samples(self, name, inputs, *flags):
        """Looks for a number of steps that is enough for a row but not for all."""
        low, high = 1e3, 1e8
        for _ in range(12):
            steps = (low * high) ** 0.5
            done = invoke(name, inputs, *EXACTLY, "--check-steps", str(steps), *flags)
            self.assertNotIn("MISMATCH", done.stdout)
            is_too_few = "cannot check" in done.stderr
            if SAMPLE.search(done.stdout):
                return self.assertEqual(done.returncode, int(is_too_few), done.stderr)
            low, high = (steps, high) if is_too_few else (low, steps)
        self.fail(f"nothing was sampled\n{done.stdout}{done.stderr}")

    def test_cores_and_their_gradients(self):
        for name in CORES:
            with self.subTest(name):
                inputs = narrow(make_inputs(name, Shape(B=2, H=4, G=2, Q=16, T=16, D=4, E=4)))
                self.assert_samples(name, inputs, "--grad", "--random", "B=2")

    def test_layers(self):
        for name, (flag, listed, *_) in LAYERS.items():
            with self.subTest(name):
                small = re.sub(r"=(\d+)", lambda size: f"={min(int(size[1]) + 1, 6)}", listed)
                self.assert_samples(name, {}, flag, small)

    def test_scores_that_no_machine_could_hold(self):
        sizes = "B=1,H=2,G=1,Q=200000,T=200000,D=1,E=1"
        flags = ["--random", sizes, "--set", "width=8", "--check", "--check-steps", "1e8"]
        ((name, taken, total),) = SAMPLE.findall(report("window", {}, *flags))
        self.assertEqual((name, int(total)), ("out", 400_000))
        self.assertGreaterEqual(int(taken), 2)

    def test_a_sample_shows_a_difference(self):
        flags = ["--random", "T=64,M=64,N=64", "--check", "--check-steps", "2e5"]
        message = refusal("projection", {}, *flags, "--tolerance", "0")
        self.assertRegex(message, r"differ from the reference: out\[(0|63), \d+\] is")

    def test_what_cannot_be_sampled_is_named(self):
        flags = ["--random", "B=1,H=1,G=1,Q=64,T=64,D=4,E=4", "--grad", *EXACTLY, "--check-steps"]
        self.assertIn("cannot check d_k", refusal("dense", {}, *flags, "1e5"))
        self.assertIn("cannot check out", refusal("dense", {}, *flags, "1"))


unittest.main()
