# RUN: %python %s
"""Awkward, empty, huge and inconsistent sizes."""

import json
import unittest

import numpy as np
from harness.check import assert_close, assert_follows_formula, assert_gives, formula, narrow
from harness.inputs import LAYOUTS, Shape, make_inputs
from harness.tool import not_simulated, refusal, run, scratch


def check(name, shape, **options):
    assert_follows_formula(name, make_inputs(name, shape), **options)


class Awkward(unittest.TestCase):
    def test_head_sizes(self):
        sizes = [1, 7, 40, 80, 96, 192, 512]
        for layout in LAYOUTS:
            for d, e in zip(sizes, sizes[3:] + sizes[:3], strict=True):
                with self.subTest(shape := layout._replace(B=1, D=d, E=e)):
                    check("causal", shape, targets=["cpu"])

    def test_lengths_around_a_tile(self):
        lengths = [
            (1, 1),
            (1, 63),
            (1, 65),
            (2, 64),
            (15, 95),
            (17, 96),
            (33, 97),
            (95, 1),
            (96, 96),
        ]
        for q, t in lengths:
            with self.subTest(shape := Shape(H=1, Q=q, T=t)):
                check("causal", shape, targets=["cpu"])

    def test_heads_in_groups(self):
        for group in [3, 7]:
            for queries in [1, 2, 19]:
                with self.subTest(shape := Shape(H=2 * group, G=2, Q=queries)):
                    check("alibi", shape, targets=["cpu"])

    def test_the_last_query_lines_up_with_the_last_key(self):
        inputs = {"q": np.zeros((1, 1, 3, 1)), "k": np.zeros((1, 1, 10, 1))}
        inputs["v"] = np.arange(10.0).reshape(1, 1, 10, 1)
        assert_gives("causal", narrow(inputs), {"out": [[[[3.5], [4], [4.5]]]]})


class Empty(unittest.TestCase):
    def test_no_batch_queries_or_keys(self):
        for name in ["dense", "padded", "sinks", "linear"]:
            for size in "BQT":
                with self.subTest(name, size=size):
                    check(name, Shape()._replace(**{size: 0}))

    def test_no_features_in_projected_values(self):
        spec = """attn.graph @empty(%q: float[B,G,Q,D], %k: float[B,G,T,D], %x: float[B,T+T,D],
                                    %w: float[D,G,E]) -> (out) {
          %s = attn.einsum "bgtd,bgqd->bgqt" %k, %q
          %twice = attn.concat "bgqt" %s, %s along "t"
          %v = attn.einsum "btd,dge->begt" %x, %w
          %out = attn.einsum "bgqt,begt->begq" %twice, %v
          attn.return %out
        }"""
        shapes = {"q": (1, 1, 1, 3), "k": (1, 1, 2, 3), "x": (1, 4, 3), "w": (3, 1, 0)}
        inputs = narrow({name: np.ones(shape) for name, shape in shapes.items()})
        assert_gives(spec, inputs, {"out": np.zeros((1, 0, 1, 1))})

    def test_no_keys_for_one_query(self):
        check("dense", Shape(Q=1, T=0))


@not_simulated
class Huge(unittest.TestCase):
    def test_a_window_over_a_million_tokens(self):
        count, width = 2**20, 5
        inputs = narrow(make_inputs("causal", Shape(1, 1, 1, count, count, 2, 2)))
        out = run("window", inputs | {"width": np.int32(width)})["out"]
        for end in [200, 2**16 + 100, count]:
            near = {name: x[:, :, end - 200 : end] for name, x in inputs.items()}
            expected = formula("window", near | {"width": np.int32(width)})["out"]
            assert_close({"out": out[:, :, end - 150 : end]}, {"out": expected[:, :, -150:]})

    def test_a_page_beyond_two_billion_elements(self):
        spec = """attn.graph @far(%q: float[Q,D], %pool: i8[P,T,D], %page: i64) -> (out) {
          %k = attn.map "td" (%pool[%page, t, d] / 64)
          %s = attn.einsum "qd,td->qt" %q, %k
          %p = attn.softmax "qt" %s over "t"
          %o = attn.einsum "qt,td->qd" %p, %k
          attn.return %o
        }"""
        keys = np.random.default_rng(0).integers(-128, 128, (128, 16), np.int8)
        pages = 2**31 // keys.size + 2
        size = pages * keys.size
        entry = {"dtype": "I8", "shape": [pages, *keys.shape], "data_offsets": [0, size]}
        header = json.dumps({"pool": entry}).encode().ljust(120)
        with scratch() as folder:
            # All pages but the last are a hole in the file, which takes no space.
            with open(folder / "pool", "wb") as file:
                file.write(len(header).to_bytes(8, "little") + header)
                file.seek(size - keys.size, 1)
                file.write(keys.tobytes())
            for queries in [1, 50]:
                q = make_inputs("dense", Shape(1, 1, 1, queries, 1, 16, 1))["q"]
                k = keys[None, None] / 64
                expected = formula("dense", {"q": q, "k": k, "v": k})["out"][0, 0]
                inputs = narrow({"q": q[0, 0] / 4, "page": pages - 1})
                assert_close(run(spec, inputs, "--inputs", folder / "pool"), {"out": expected})


class Inconsistent(unittest.TestCase):
    def refusal(self, **given):
        return refusal("masked", narrow(make_inputs("masked", Shape(1, 6, 2, 5, 37)) | given))

    def test_keys_and_values(self):
        self.assertIn("k has T = 37 but v has T = 36", self.refusal(v=np.zeros((1, 2, 36, 5))))

    def test_heads_that_do_not_divide(self):
        message = self.refusal(k=np.zeros((1, 4, 37, 7)), v=np.zeros((1, 4, 37, 5)))
        self.assertRegex(message, r"H = 6.*G = 4|G = 4.*H = 6")

    def test_the_rank_of_a_mask(self):
        self.assertRegex(self.refusal(mask=np.ones((5, 37), bool)), r"mask .*5, ?37")


unittest.main()
