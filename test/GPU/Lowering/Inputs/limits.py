import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from harness.tool import run


def sum_of(count, axes):
    """A spec whose one kernel is passed the strides of `count` tensors."""
    shape = ",".join(axes.upper())
    inputs = ", ".join(f"%x{i}: float[{shape}]" for i in range(count))

    def add(first, end):
        middle = (first + end) // 2
        return f"%x{first}" if end - first == 1 else f"({add(first, middle)} + {add(middle, end)})"

    return f"""attn.graph @f({inputs}) -> (out) {{
      %o = attn.map "{axes}" ({add(0, count)})
      attn.return %o
    }}"""


def emit(spec, gpu):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spec.mlir"
        path.write_text(spec)
        flags = ["--target", "cuda", "--gpu", gpu, "--emit", "ptx", "-o", "-"]
        return subprocess.run(
            ["attn-compile", path, *flags], check=False, capture_output=True, text=True
        )


class Limits(unittest.TestCase):
    def assert_assembles(self, spec, gpu):
        emitted = emit(spec, gpu)
        self.assertEqual(emitted.returncode, 0, emitted.stderr)
        if not shutil.which("ptxas"):
            self.skipTest("needs ptxas")
        command = ["ptxas", "-arch", gpu, "-o", "/dev/null", "-"]
        subprocess.run(command, input=emitted.stdout, text=True, check=True)

    def test_architectures(self):
        for gpu in ["sm_88", "sm_100a", "sm_103f", "sm_110", "sm_121a"]:
            with self.subTest(gpu):
                self.assert_assembles(sum_of(2, "n"), gpu)
        for gpu in ["sm_85", "sm_80a", "sm_120b", "sm_"]:
            self.assertIn("unknown GPU architecture", emit(sum_of(2, "n"), gpu).stderr)

    def test_long_parameters(self):
        axes = "abcdefghijkl"
        values = np.random.default_rng(0).integers(-9, 9, (48, *[1] * 10, 2, 3)).astype(np.float32)
        inputs = {f"x{i}": x for i, x in enumerate(values)}
        out = run(sum_of(len(values), axes), inputs, "--target", "cuda-sim")["out"]
        np.testing.assert_array_equal(out, values.sum(0))
        self.assertIn("reads too many tensors", emit(sum_of(350, axes), "sm_80").stderr)
        self.assert_assembles(sum_of(len(values), axes), "sm_80")


if __name__ == "__main__":
    unittest.main()
