# RUN: %python %s
"""No example warns, or has a workspace with room for its scores."""

import re
import unittest

from harness.catalogue import CORES, LAYERS
from harness.check import narrow
from harness.explanation import Explanation
from harness.inputs import Shape, make_inputs

# Far more than the tiles' scratch, and far less than a byte for each score of one head.
TOKENS = 4096
LIMIT = TOKENS * TOKENS // 2


class Storage(unittest.TestCase):
    def test_cores(self):
        for name in CORES:
            with self.subTest(name):
                inputs = make_inputs(name, Shape(B=1, H=2, G=1, Q=TOKENS, T=TOKENS, D=4, E=4))
                self.assertLess(Explanation(name, narrow(inputs)).workspace, LIMIT)

    def test_layers(self):
        sizes = {"...": 1, "B": 1, "H": 1, "Q": TOKENS, "T": TOKENS} | dict.fromkeys("SLXY", 64)
        for name, (flag, listed, *rest) in LAYERS.items():
            with self.subTest(name):
                given = dict(re.findall(r"([^,]+)=(\d+)", listed))
                listed = ",".join(f"{size}={sizes.get(size, n)}" for size, n in given.items())
                self.assertLess(Explanation(name, {}, flag, listed, *rest).workspace, LIMIT)


unittest.main()
