# RUN: %python %s
"""Training pairs, tangents and second derivatives, none of which may store scores."""

import shlex
import subprocess
import unittest

from harness.catalogue import RECORDINGS
from harness.check import assert_close, narrow
from harness.derivatives import (
    assert_compiles_to_the_reference,
    assert_gradients_match_differences,
    derive,
    with_cotangents,
)
from harness.inputs import Shape, make_inputs
from harness.pages import code_blocks
from harness.tool import ROOT, is_left_by_cancelling, run
from safetensors.numpy import load_file

TINY = Shape(B=1, H=2, G=1, Q=6, T=9, D=3, E=2)
SEVERAL_TILES = Shape(B=1, H=2, G=1, Q=53, T=131, D=7, E=5)


class Pairs(unittest.TestCase):
    def test_maxima_are_found_again_from_rounded_residuals(self):
        name, flags = "combiner_fixed", ["--target", "reference"]
        call = with_cotangents(name, load_file(RECORDINGS / name / "inputs.safetensors"))
        saved = run(derive(name, "--attn-gradient=part=forward"), call, *flags)
        results = run(derive(name, "--attn-gradient=part=backward"), call | saved, *flags)
        assert_close(results | {"out": saved["out"]}, run(name, call, "--grad", *flags), slack=5)

    def test_the_halves_make_the_whole(self):
        cases = {name: narrow(make_inputs(name, SEVERAL_TILES)) for name in ("dropout", "sinks")}
        cases["flax_mha"] = load_file(RECORDINGS / "flax_mha" / "inputs.safetensors")
        for name, inputs in cases.items():
            with self.subTest(name):
                call = with_cotangents(name, inputs)
                results = run(derive(name, "--attn-gradient=part=forward"), inputs)
                saved = {key: results.pop(key) for key in list(results) if "saved_" in key}
                results |= run(derive(name, "--attn-gradient=part=backward"), call | saved)
                expected = run(name, call, "--grad", "--target", "reference")
                if expected.pop("d_bk", None) is not None:
                    got = results.pop("d_bk")
                    self.assertTrue(is_left_by_cancelling(name, call, "d_bk", got, 1e-4, "--grad"))
                assert_close(results, expected, slack=5)


class HigherOrders(unittest.TestCase):
    def test_compiled_tangents(self):
        for name in ("rel_bias", "dropout", "sinks"):
            with self.subTest(name):
                inputs = narrow(make_inputs(name, SEVERAL_TILES))
                assert_compiles_to_the_reference(
                    derive(name, "--attn-tangent"), inputs, "--random="
                )

    def test_second_gradients_match_differences(self):
        for name in ("dense", "softcap", "rel_bias", "sinks", "sigmoid", "dropout"):
            with self.subTest(name):
                call = with_cotangents(name, make_inputs(name, TINY))
                assert_gradients_match_differences(derive(name, "--attn-gradient"), call, "d2_")

    def test_compiled_second_derivatives(self):
        for name, second in [("softcap", "--attn-gradient"), ("rel_bias", "--attn-tangent")]:
            with self.subTest(name):
                inputs = narrow(make_inputs(name, SEVERAL_TILES))
                spec = derive(name, "--attn-gradient", second)
                assert_compiles_to_the_reference(spec, inputs, "--random=")


class Manual(unittest.TestCase):
    def test_commands(self):
        (commands,) = [text for language, text in code_blocks("gradients.md") if language == "sh"]
        shown = [r"d_k: .*: ok", r"sweep of .* -> %d_table", r"%d_q = attn.einsum"]
        for command, text in zip(commands.splitlines(), shown, strict=True):
            printed = subprocess.check_output(shlex.split(command), cwd=ROOT, text=True)
            self.assertRegex(printed, text)


unittest.main()
