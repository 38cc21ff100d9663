# RUN: %python %s
"""An index out of range is an error where its value counts, and only there."""

import unittest

import numpy as np
from harness.catalogue import RECORDINGS
from harness.check import TARGETS, assert_close, assert_follows_formula, assert_gives, narrow
from harness.inputs import LAYOUTS, make_inputs
from harness.tool import refusal, run
from safetensors.numpy import load_file


class OutOfRange(unittest.TestCase):
    def assert_refused(self, name, inputs, tensor):
        for target in TARGETS:
            with self.subTest(target=target):
                message = refusal(name, narrow(inputs), "--target", target)
                self.assertRegex(message, f"of {tensor} is out of range")

    def test_a_page_in_use(self):
        for shape in LAYOUTS:
            inputs = make_inputs("paged", shape)
            for page in [len(inputs["k"]), -1, 2**31 - 1]:
                inputs["pages"][0, 9] = page
                self.assert_refused("paged", inputs, "[kv]")
                named = f"it is {page}, and the size is {len(inputs['k'])}"
                self.assertIn(named, refusal("paged", narrow(inputs), "--target", "reference"))

    def test_a_length_past_the_page_table(self):
        for shape in LAYOUTS:
            inputs = make_inputs("paged", shape)
            inputs["pages"] = np.maximum(inputs["pages"], 0)
            inputs["k"], inputs["v"] = np.nan_to_num(inputs["k"]), np.nan_to_num(inputs["v"])
            inputs["length"][0] = inputs["pages"].shape[1] * inputs["k"].shape[2]
            assert_follows_formula("paged", inputs)
            inputs["length"][0] += 1
            self.assert_refused("paged", inputs, "%?lengths")

    def test_a_page_not_in_use(self):
        for shape in LAYOUTS:
            inputs = make_inputs("paged", shape)
            inputs["pages"][inputs["pages"] < 0] = 2**31 - 1
            assert_follows_formula("paged", inputs)

    def test_a_chosen_block_after_the_last_query(self):
        inputs = make_inputs("chosen_blocks", LAYOUTS[0])
        inputs["blocks"][..., 0] = 2**31 - 1
        assert_follows_formula("chosen_blocks", inputs)

    def test_a_stored_value_is_checked_before_any_mask(self):
        spec = """attn.graph @angles(%x: float[N], %ids: i32[T], %v: float[Q,T]) -> (out) {
          %turn = attn.map "t" (FUNCTION(%x[%ids[t]]))
          %w = attn.map "qt" (%v * %turn[t])
          %m = attn.mask "qt" %w where (%ids[t] >= 0)
          %o = attn.reduce sum "qt" %m over "t"
          attn.return %o
        }"""
        inputs = narrow({"x": [-2.0], "ids": [0, -1], "v": np.ones((3, 2))})
        assert_gives(spec.replace("FUNCTION", "abs"), inputs, {"out": [2, 2, 2]})
        self.assertIn("of x is out of range", refusal(spec.replace("FUNCTION", "cos"), inputs))

    def test_a_write_to_a_page_not_given(self):
        inputs = make_inputs("continuous_batching", LAYOUTS[0])
        inputs["position"][-1] = inputs["pages"].shape[1] * inputs["cache_k"].shape[2] - 1
        self.assert_refused("continuous_batching", inputs, "cache_[kv]")

    def test_the_ends_of_a_cache(self):
        inputs = load_file(RECORDINGS / "flax_decode" / "inputs.safetensors")
        capacity = inputs["cache_k"].shape[1]
        for index in [capacity, -1]:
            self.assert_refused("flax_decode", inputs | {"index": np.int32(index)}, "cache_[kv]")
        results = run("flax_decode", inputs | {"index": np.int32(capacity - 1)})
        changed = (results["new_cache_k"] != inputs["cache_k"]).any((0, 2, 3))
        self.assertEqual(list(np.flatnonzero(changed)), [capacity - 1])

    def test_cache_slots_never_written(self):
        inputs = load_file(RECORDINGS / "flax_decode" / "inputs.safetensors")
        clean = run("flax_decode", inputs)["out"]
        inputs["cache_k"][:, inputs["index"] :] = np.inf
        inputs["cache_v"][:, inputs["index"] :] = np.nan
        assert_close({"out": run("flax_decode", inputs)["out"]}, {"out": clean})


unittest.main()
