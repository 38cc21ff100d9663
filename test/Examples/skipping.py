# RUN: %python %s
"""Work follows the mask."""

import unittest

import numpy as np
from harness.check import narrow
from harness.explanation import Explanation
from harness.inputs import Shape, make_inputs

T = 4096
SQUARE = Shape(B=1, H=1, G=1, Q=T, T=T, D=8, E=8)
# Tiles on the edge of a mask are visited.
EDGES = 0.05


def explain(name, shape=SQUARE, **given):
    return Explanation(name, narrow(make_inputs(name, shape) | given))


class DeadTiles(unittest.TestCase):
    def assert_skips(self, explanation, share):
        dead = max(explanation.dead)
        self.assertTrue(share - EDGES < dead <= share + 0.001, explanation.text)

    def test_causal(self):
        names = "causal alibi softcap sinks sigmoid dropout forgetting retention rotary_qk_norm"
        for name in [*names.split(), "latent", "differential", "shared_prefix", "int8_cache"]:
            with self.subTest(name):
                self.assert_skips(explain(name), 1 / 2)

    def test_window(self):
        self.assert_skips(explain("window", width=np.int32(T // 8)), 1 - 1 / 8 + 1 / 128)

    def test_documents(self):
        self.assert_skips(explain("document", doc=np.arange(T)[None] // (T // 4)), 1 - 1 / 8)

    def test_lengths(self):
        for queries in [1, T]:
            shape = SQUARE._replace(B=2, Q=queries)
            self.assert_skips(explain("padded", shape, length=[T // 2, 0]), 3 / 4)

    def test_prefix(self):
        self.assert_skips(explain("prefix_lm", prefix=[T // 2]), 3 / 8)

    def test_boolean_tensor(self):
        self.assert_skips(explain("masked", mask=np.tri(T, dtype=bool)[None, None]), 1 / 2)

    def test_gaps_inside_a_tile(self):
        stripes = (np.arange(T)[:, None] // 32 + np.arange(T) // 32) % 2 == 0
        explanation = explain("masked", mask=stripes[None, None])
        self.assert_skips(explanation, 1 / 2)

    def test_finite_fill(self):
        mask = np.tri(T, dtype=bool)[None, None]
        sizes = "MQ=8,M=8,H=1,D=8,E=8,N=8,Q=4096"
        self.assert_skips(Explanation("flax_mha", {"mask": mask}, "--random", sizes), 1 / 2)

    def test_unused_pages(self):
        shape = SQUARE._replace(Q=1)
        inputs = make_inputs("paged", shape)
        capacity = inputs["pages"].shape[1] * inputs["k"].shape[2]
        self.assert_skips(explain("paged", shape, length=[T // 4]), 1 - T // 4 / capacity)

    def test_unused_cache(self):
        flags = ["--random", f"...=1,T={T},M=8,H=1,D=8,E=8,N=8", "--set", f"index={T // 4}"]
        self.assert_skips(Explanation("flax_decode", {}, *flags), 3 / 4)

    def test_nan_behind_the_mask(self):
        """Rows that meet a NaN run again, but their tiles count once."""
        v = np.ones((1, 1, T, 8))
        v[:, :, T // 2 :] = np.nan
        self.assert_skips(explain("padded", v=v, length=[T // 2]), 1 / 2)

    def test_image(self):
        self.assertGreater(max(explain("neighbourhood").dead), 0.85)


class Growth(unittest.TestCase):
    """Four times the tokens are about four times the work, where dense attention's is sixteen."""

    def test_work_is_about_linear(self):
        heads = "B=1,H=1,G=1,D=8,E=8,Q={0},T={0}"
        cases = {
            "linear": [heads],
            "window": [heads, "--set", "width=256"],
            "chosen_blocks": [heads + ",C=16,N=4"],
            "combiner_logsparse": ["B=1,M=8,H=1,D=8,E=8,N=8,T={0}"],
        }
        for name, (sizes, *flags) in cases.items():
            with self.subTest(name):
                short, long = (
                    Explanation(name, {}, "--random", sizes.format(n), *flags).work()
                    for n in (T, 4 * T)
                )
                self.assertLess(long / short, 6)


unittest.main()
