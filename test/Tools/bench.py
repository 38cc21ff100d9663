# RUN: env PYTHONPATH=%{source_dir}/bench %python %s
"""The benchmark hands its peers the same problem in every form, and notices a wrong result."""

import random
import unittest

import numpy as np

import masks
from agreement import find_disagreement
from cases import paged, qkv
from peers.forms import Bound, Kernel, offer
from wide_cases import EXAMPLES, Shape, draw_extras

ANY = "f32 bidirectional more_queries cap"
TOLD = f"{ANY} causal past window slopes"


def attend(q, k, v, bias, cap):
    k, v = (x.repeat(q.shape[1] // k.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    weights = np.exp((cap * np.tanh(scores / cap) if cap else scores) + bias)
    return weights / weights.sum(3, keepdims=True) @ v


def bind(core):
    _, _, _, queries, keys, _ = core.sizes
    back = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    bias = 0 if core.bias is None else core.bias
    if core.slopes is not None:
        bias = bias - core.slopes[:, None, None] * back
    if core.causal:
        bias = np.where((back >= 0) & (back < (core.width or keys)), bias, -np.inf)
    return Bound(lambda: attend(core.q, core.k, core.v, bias, core.cap), lambda out: out)


KERNELS = [
    Kernel("plain", f"{ANY} bias", bind),
    Kernel("told", TOLD, bind),
    Kernel("serving", f"{TOLD} grouped pages", bind),
]


class Forms(unittest.TestCase):
    def check(self, example, inputs, expected):
        ways = list(offer(KERNELS, example, inputs))
        self.assertTrue(ways)
        for way in ways:
            with self.subTest(example, way=way.name, shape=expected.shape):
                call, convert = way.prepare()
                self.assertIsNone(find_disagreement(convert(call()), {"out": expected}, inputs))
                self.assertEqual(way.is_fused, "stored mask" not in way.name)

    def test_examples(self):
        for example in EXAMPLES:
            for queries in (1, 7, 40):
                shape = Shape(2, 4, 2, queries, 40, 8)
                inputs = qkv(*shape) | draw_extras(random.Random(queries), example, shape)
                bias = masks.additive(example, inputs)
                operands = [*(inputs[name] for name in "qkv"), 0 if bias is None else bias]
                self.check(example, inputs, attend(*operands, inputs.get("cap")))

    def test_pages(self):
        inputs = paged(2, 4, 2, 96, 8)
        k, v = (
            np.stack([np.concatenate(inputs[name][row], 1) for row in inputs["pages"]])
            for name in "kv"
        )
        self.check("paged", inputs, attend(inputs["q"], k, v, 0, 0))


class Agreement(unittest.TestCase):
    def disagree(self, got, expected):
        got, expected = ({"out": np.float32(x)} for x in (got, expected))
        return find_disagreement(got, expected, expected) is not None

    def test_errors_are_relative_to_the_result(self):
        self.assertTrue(self.disagree([1.001e-6, 0], [1e-6, 0]))
        self.assertFalse(self.disagree([1e6, 1], [1e6, 0]))

    def test_a_fill_hides_nothing(self):
        self.assertTrue(self.disagree([-1e30, 2], [-1e30, 1]))

    def test_a_gradient_that_jumps_may_have_rare_outliers(self):
        expected = {"d_q": np.ones(10_000, np.float32)}
        rare, everywhere = {"d_q": expected["d_q"].copy()}, {"d_q": expected["d_q"] * 1.01}
        rare["d_q"][0] = 2
        self.assertIsNone(find_disagreement(rare, expected, expected, "research/cope"))
        self.assertIsNotNone(find_disagreement(rare, expected, expected, "research/shaw"))
        self.assertIsNotNone(find_disagreement(everywhere, expected, expected, "research/cope"))

    def test_nan_disagrees(self):
        self.assertTrue(self.disagree([np.nan, 1], [1, 1]))


unittest.main()
