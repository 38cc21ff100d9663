# RUN: %python %s
"""ptxas assembles every example, and the cores stay in registers and on the tensor cores."""

import functools
import itertools
import os
import re
import subprocess
import sysconfig
import unittest
from pathlib import Path

from harness.tool import EXAMPLES, scratch

# Where NVIDIA's wheels put them.
TOOLS = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13" / "bin"
PRODUCTS = {"sm_80": "HMMA", "sm_90a": "HGMMA"}
CORES = ["dense", "causal", "window", "document", "alibi", "softcap", "prefix_lm", "padded"]


def output_of(*command):
    path = os.pathsep.join([str(TOOLS), os.environ["PATH"]])
    done = subprocess.run(
        command, env=os.environ | {"PATH": path}, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


def succeed(*command):
    status, printed = output_of(*command)
    assert status == 0, printed
    return printed


@functools.cache
def assemble(name, gpu, dtype, size):
    """Gives what ptxas says, and the opcodes of a core. Every feature size is `size`."""
    with scratch() as folder:
        ptx, cubin = folder / "code.ptx", folder / "code.cubin"
        flags = ["--target", "cuda", "--gpu", gpu, "--float", dtype, "--emit", "ptx", "-o", ptx]
        command = ["attn-compile", EXAMPLES[name], *flags]
        missing = re.search(r"; add (.*)", output_of(*command)[1])[1]
        succeed(*command, "--sizes", missing.replace("<n>", str(size)))
        assert ".extern .func" not in ptx.read_text()
        said = succeed("ptxas", "-v", "-arch", gpu, ptx, "-o", cubin)
        code = succeed("cuobjdump", "-sass", cubin) if name in CORES else ""
        return said, set(re.findall(r" ([A-Z]+)\.", code))


def list_cores(gpu):
    """The first two in every type and size, and the others in each type and size once."""
    every = list(itertools.product(["bf16", "f16"], [64, 128]))
    for turn, name in enumerate(CORES):
        for dtype, size in every if turn < 2 else every[1:3] if turn % 2 else every[::3]:
            yield name, gpu, dtype, size


def list_spilling_cores(gpu):
    amounts = re.compile(r"(\d+) bytes (?:stack frame|spill)")
    return [core for core in list_cores(gpu) if set(amounts.findall(assemble(*core)[0])) != {"0"}]


class MachineCode(unittest.TestCase):
    def test_other_examples_assemble(self):
        others = [name for name in EXAMPLES if name not in CORES]
        settings = itertools.product(["bf16", "f16", "f32"], PRODUCTS)
        for name, (dtype, gpu) in zip(others, itertools.cycle(settings)):
            with self.subTest(name, gpu=gpu):
                assemble(name, gpu, dtype, 64)

    def test_cores_use_the_tensor_cores(self):
        for gpu, product in PRODUCTS.items():
            for core in list_cores(gpu):
                with self.subTest(core):
                    said, opcodes = assemble(*core)
                    self.assertIn(product, opcodes)
                    # Such notes say that wgmma was serialized or setmaxnreg ignored.
                    self.assertNotIn("(C75", said)

    def test_no_spills_on_sm_90a(self):
        self.assertEqual(list_spilling_cores("sm_90a"), [])

    def test_no_spills_on_sm_80(self):
        self.assertEqual(list_spilling_cores("sm_80"), [])


unittest.main()
