# RUN: %python %s
"""A call gives the same bits on any number of threads."""

import unittest

from harness.check import narrow
from harness.inputs import Shape, make_inputs
from harness.tool import run

SQUARE = Shape(B=1, H=2, G=1, Q=500, T=700, D=16, E=16)
# One head has too few rows to share out, so its keys are split.
FEW_ROWS = SQUARE._replace(Q=1, T=20_000)
ONE_PANEL = FEW_ROWS._replace(Q=8)


class Threads(unittest.TestCase):
    def test_same_bits(self):
        cases = {
            "dense": [SQUARE, FEW_ROWS, ONE_PANEL],
            "paged": [FEW_ROWS],
            "shared_prefix": [FEW_ROWS],
            "dropout": [SQUARE],
            "linear": [SQUARE],
            "projection": [SQUARE._replace(D=1000)],
        }
        for name, shapes in cases.items():
            for shape in shapes:
                with self.subTest(name, shape=shape):
                    inputs = narrow(make_inputs(name, shape))
                    bits = {run(name, inputs, "--threads", n)["out"].tobytes() for n in "125"}
                    self.assertEqual(len(bits), 1)


unittest.main()
