"""Checks kernels whose products take bf16 numbers two at a time."""

import unittest

import numpy as np
from harness.check import assert_close, formula, narrow
from harness.inputs import Shape, make_inputs
from harness.tool import run
from ml_dtypes import bfloat16

# An odd number of keys, and a last panel that is half empty.
SHAPE = Shape(B=2, H=2, G=1, Q=67, T=211, D=40, E=22)


class Pairs(unittest.TestCase):
    def test_products(self):
        for name, shape in [
            ("window", SHAPE),
            ("dense", SHAPE._replace(D=64)),
            ("projection", SHAPE._replace(D=702, E=77)),
        ]:
            with self.subTest(name):
                inputs = narrow(make_inputs(name, shape), bfloat16)
                assert_close(run(name, inputs), formula(name, inputs))

    def test_a_nan_that_shares_a_pair_stays_behind_its_mask(self):
        inputs = narrow(make_inputs("padded", SHAPE), bfloat16)
        inputs["length"][:] = 101
        expected = formula("padded", inputs)
        inputs["k"][:, :, 101:] = inputs["v"][:, :, 101:] = np.nan
        assert_close(run("padded", inputs), expected)


unittest.main()
