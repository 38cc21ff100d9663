import numpy as np
from harness.library import Kernel

SPEC = """attn.graph @twice(%x: float[N]) -> (out) {
  %out = attn.map "n" (2 * %x)
  attn.return %out
}"""
x = np.array([1.5, -3], np.float16)
np.testing.assert_array_equal(Kernel(SPEC, cpu="x86-64")({"x": x})["out"], [3, -6])
