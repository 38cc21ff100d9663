# RUN: %python %s
"""Each example that is not a whole layer follows its formula, compiled and interpreted."""

import unittest

import numpy as np
from harness.catalogue import CORES
from harness.check import assert_follows_formula
from harness.inputs import Shape, make_inputs
from ml_dtypes import bfloat16

# The interpreter visits all Q*T*T triples of this example.
CUBIC = "simplicial"


class Cores(unittest.TestCase):
    def check(self, shape, dtype=np.float32, names=CORES):
        for name in names:
            with self.subTest(name):
                if name == CUBIC:
                    small = shape._replace(B=1, Q=min(shape.Q, 21), T=min(shape.T, 19))
                    assert_follows_formula(name, make_inputs(name, small), dtype)
                    assert_follows_formula(name, make_inputs(name, shape), dtype, targets=["cpu"])
                else:
                    assert_follows_formula(name, make_inputs(name, shape), dtype)

    def test_a_tile_of_keys_and_one_more(self):
        self.check(Shape(B=2, H=3, G=1, Q=31, T=97, D=7, E=5))

    def test_more_queries_than_keys(self):
        self.check(Shape(B=1, H=2, G=2, Q=97, T=95, D=3, E=17))

    def test_several_tiles(self):
        self.check(Shape(B=1, H=1, G=1, Q=195, T=289, D=9, E=3))

    def test_one_query(self):
        self.check(Shape(B=3, H=14, G=2, Q=1, T=193, D=19, E=33))

    def test_bf16(self):
        self.check(Shape(Q=20), bfloat16, CORES[0::2])
        self.check(Shape(Q=1, D=24), bfloat16, CORES[1::4])

    def test_f16(self):
        self.check(Shape(Q=20), np.float16, CORES[1::2])
        self.check(Shape(Q=1, D=24), np.float16, CORES[0::4])


unittest.main()
