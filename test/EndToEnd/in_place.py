# REQUIRES: python-loads-libattn
# RUN: %python %s
# RUN: env ATTN_TILES=cpu:haswell %python %s
# RUN: env ATTN_TILES=cpu:znver4 %python %s
"""Keys and values that micro-kernels may read where they lie, between guard pages."""

import itertools
import unittest

import numpy as np
from harness.check import assert_close, formula, narrow
from harness.inputs import Shape, make_inputs
from harness.library import Kernel
from harness.tool import EXAMPLES, cpu_only
from harness.views import View


def spaced(x, stride):
    """With NaN between one key and the next."""
    wide = np.full((*x.shape[:-1], stride), np.nan, x.dtype)
    wide[..., : x.shape[-1]] = x
    return View(wide).array[..., : x.shape[-1]]


LAYOUTS = {
    "dense": lambda x: View(x).array,
    "reversed": lambda x: View(x[:, :, ::-1]).array[:, :, ::-1],
    "repeated": lambda x: np.broadcast_to(View(x[:, :, :1]).array, x.shape),
    "spread over the cache": lambda x: spaced(x, 45),
    "colliding in the cache": lambda x: spaced(x, 1024),
}


class InPlace(unittest.TestCase):
    @cpu_only
    def test_strides_and_lengths_around_a_register_block(self):
        for name in ["causal", "masked"]:
            kernel = Kernel(EXAMPLES[name].read_text())
            lengths = [1, 6, 8, 13, 96, 101, 128, 135, 264]
            for queries, keys, layout in itertools.product([16, 70], lengths, LAYOUTS):
                shape = Shape(B=1, H=2, G=2, Q=queries, T=keys, D=20, E=28)
                inputs = narrow(make_inputs(name, shape))
                inputs |= {x: LAYOUTS[layout](inputs[x]) for x in "kv"}
                with self.subTest(name, shape=shape, layout=layout):
                    assert_close(kernel(inputs), formula(name, inputs))


unittest.main()
