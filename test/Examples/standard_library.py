# RUN: %python %s
"""The values that the graphs of the standard library give."""

import re
import unittest

import numpy as np
from harness import maths
from harness.check import assert_gives, narrow
from harness.tool import ROOT

random = np.random.default_rng(0)


def normal(*sizes):
    return random.standard_normal(sizes)


def caller(name):
    """A spec that imports the graph and calls it, with the graph's own signature."""
    for path in (ROOT / "stdlib").glob("*.mlir"):
        if found := re.search(rf"@{name}(\([^{{]*\{{)", path.read_text()):
            arguments = ", ".join(re.findall(r"%\w+", found[1]))
            return f"""attn.import "{path.stem}"
                attn.graph @caller{found[1]}
                  %result = attn.call @{name}({arguments})
                  attn.return %result
                }}"""
    raise LookupError(name)


def check(name, expected, **inputs):
    assert_gives(caller(name), narrow(inputs), {"out": expected})


def check_mask(name, seen, **inputs):
    """A result reads an excluded element as 0."""
    scores = normal(2, 3, 9, 14)
    p, t = maths.positions(np.empty((9, 1)), np.empty((14, 1)))
    check(name, scores * seen(p, t), scores=scores, **inputs)


class Library(unittest.TestCase):
    def test_every_graph_has_a_test(self):
        for path in (ROOT / "stdlib").glob("*.mlir"):
            for name in re.findall(r"attn.graph @(\w+)", path.read_text()):
                self.assertTrue(hasattr(self, f"test_{name}"), name)

    def test_project(self):
        x, w, bias = normal(2, 3, 9, 11), normal(11, 3, 5), normal(3, 5)
        check("project", np.tensordot(x, w, 1) + bias, x=x, w=w, bias=bias)

    def test_combine(self):
        x, w, bias = normal(9, 3, 5), normal(3, 5, 11), normal(11)
        check("combine", np.tensordot(x, w, 2) + bias, x=x, w=w, bias=bias)

    def test_layer_norm(self):
        x, scale, bias = 10 + normal(2, 5, 37), normal(37), normal(37)
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.25)
        check("layer_norm", unit * scale + bias, x=x, scale=scale, bias=bias, epsilon=0.25)

    def test_rms_norm(self):
        x, scale = normal(2, 5, 37), normal(37)
        check("rms_norm", maths.rms_norm(x, scale, 0.25), x=x, scale=scale, epsilon=0.25)

    def test_rotate(self):
        x, angle = normal(2, 3, 9, 10), normal(2, 9, 5)
        expected = maths.turn(x, np.exp(1j * angle[:, None]))
        check("rotate", expected, x=x, cos=np.cos(angle), sin=np.sin(angle))

    def test_rotary(self):
        x, offset = normal(3, 9, 14), 1_000_000
        check("rotary", maths.rotary(x, offset + np.arange(9), 5e5), x=x, offset=offset, base=5e5)

    def test_rotary_at(self):
        x, at = normal(2, 3, 9, 14), random.integers(0, 1_000_000, (2, 9))
        check("rotary_at", maths.rotary(x, at[:, None], 1e4), x=x, positions=at, base=1e4)

    def test_causal(self):
        check_mask("causal", lambda p, t: t <= p)

    def test_window(self):
        check_mask("window", lambda p, t: (p - 4 < t) & (t <= p), width=4)

    def test_band(self):
        check_mask("band", lambda p, t: abs(p - t) <= 2, radius=2)

    def test_padding(self):
        length = np.array([0, 11])
        check_mask("padding", lambda p, t: t < maths.per_sequence(length), length=length)

    def test_prefix(self):
        length = np.array([0, 11])
        check_mask(
            "prefix", lambda p, t: (t <= p) | (t < maths.per_sequence(length)), length=length
        )

    def test_document(self):
        ids = random.integers(0, 3, (2, 14))
        check_mask("document", lambda p, t: (ids[:, p] == ids[:, None, t])[:, None], ids=ids)


unittest.main()
