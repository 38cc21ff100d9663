"""Checks a spread of kernels, with the flags of this command passed on to attn-run."""

import sys
import unittest

import numpy as np
from harness.catalogue import LAYERS
from harness.check import assert_close, formula, narrow
from harness.inputs import Shape, make_inputs
from harness.tool import report, run
from ml_dtypes import bfloat16

FLAGS = sys.argv[1:]
PREFILL = Shape(B=2, H=3, G=1, Q=67, T=211, D=19, E=21)
DECODE = Shape(B=2, H=6, G=2, Q=1, T=1100, D=40, E=19)


class Machine(unittest.TestCase):
    def test_cores(self):
        for name, shape, dtype in [
            ("dense", PREFILL, np.float32),
            ("dense", DECODE, np.float32),
            ("causal", DECODE._replace(Q=3), bfloat16),
            ("document", PREFILL, bfloat16),
            ("masked", PREFILL, np.float16),
            ("softcap", PREFILL, np.float32),
            ("dropout", PREFILL, np.float32),
            ("linear", PREFILL, np.float32),
            ("paged", PREFILL, np.float32),
            ("paged", DECODE, bfloat16),
            ("int8_cache", DECODE, np.float16),
            ("shared_prefix", DECODE, np.float32),
            ("projection", PREFILL._replace(D=701, E=77), np.float32),
            ("projection", PREFILL._replace(T=3, D=701, E=277), np.float32),
        ]:
            with self.subTest(name, shape=shape):
                inputs = narrow(make_inputs(name, shape), dtype)
                assert_close(run(name, inputs, *FLAGS), formula(name, inputs))

    def test_a_gradient(self):
        inputs = narrow(make_inputs("paged", PREFILL))
        printed = report("paged", inputs, "--random=", "--grad", "--check", *FLAGS)
        self.assertRegex(printed, r"d_k: .*: ok")

    def test_a_layer_that_stores_its_logits(self):
        printed = report("haiku_mha", {}, *LAYERS["haiku_mha"], "--check", *FLAGS)
        self.assertRegex(printed, r"logits: .*: ok")


unittest.main(argv=sys.argv[:1])
