# RUN: %python %s
"""The specs and commands of the README and of the reference pages work as written."""

import re
import shlex
import subprocess
import unittest
from itertools import pairwise

from harness.pages import code_blocks
from harness.tool import ROOT, scratch


def commands(page, program):
    blocks = [text for language, text in code_blocks(page) if language == "sh"]
    lines = [shlex.split(line) for text in blocks for line in text.splitlines()]
    return [arguments for first, *arguments in lines if first == program]


def run(*command, **options):
    return subprocess.check_output(command, cwd=ROOT, text=True, **options)


class Manual(unittest.TestCase):
    def test_first_command(self):
        (arguments,) = commands("../README.md", "scripts/run")
        self.assertRegex(run("attn-run", *arguments), r"(?s)dead.*: ok\n")

    def test_first_spec(self):
        (spec,) = [text for language, text in code_blocks("../README.md") if language == "mlir"]
        with scratch() as folder:
            (folder / "spec.mlir").write_text(spec)
            flags = ["--random", "B=1,H=2,T=50,D=8,E=8", "--set", "width=7", "--check"]
            self.assertIn(": ok", run("attn-run", folder / "spec.mlir", *flags))

    def test_stages(self):
        """A listing's ops are among those that the command above it prints, in the same order."""
        blocks = code_blocks("architecture.md")
        spec = next(text for kind, text in blocks if kind == "mlir")
        self.assertIn(spec, (ROOT / "examples" / "causal.mlir").read_text())
        shown = [(x, listing) for (kind, x), (_, listing) in pairwise(blocks) if kind == "sh"]
        self.assertGreater(len(shown), 4)
        for command, listing in shown:
            with self.subTest(command):
                printed = run(*shlex.split(command), stderr=subprocess.STDOUT)
                ops = re.findall(r"\b(?:[a-z]+\.[a-z_]+\d?|vfmadd\w+)\b", listing)
                self.assertTrue(ops)
                for op in ops:
                    _, found, printed = printed.partition(op)
                    self.assertEqual(found, op)

    def test_gradient_commands(self):
        check, explain = commands("gradients.md", "attn-run")
        self.assertRegex(run("attn-run", *check), r"d_v: .*: ok")
        self.assertIn("d_table", run("attn-run", *explain))
        (arguments,) = commands("gradients.md", "attn-opt")
        self.assertIn("%d_out", run("attn-opt", *arguments))

    def test_compiling_ahead_of_time(self):
        ((*arguments, output),) = commands("ahead-of-time.md", "attn-compile")
        with scratch() as folder:
            run("attn-compile", *arguments, folder / output)
            self.assertIn("attn::Tensor window(", (folder / "window.h").read_text())

    def test_gpu_commands(self):
        (arguments,) = commands("gpu.md", "attn-run")
        self.assertIn(": ok", run("attn-run", *arguments))
        ((*arguments, output),) = commands("gpu.md", "attn-compile")
        with scratch() as folder:
            run("attn-compile", *arguments, folder / output)
            self.assertIn("wgmma.mma_async", (folder / output).read_text())


unittest.main()
