# RUN: %python %s
"""No example warns, or has a workspace with room for its scores."""

import re
import unittest

from harness.catalogue import CORES, LAYERS
from harness.check import narrow
from harness.explanation import Explanation
from harness.inputs import Shape, make_inputs
from harness.tool import ROOT

# Far more than the tiles' scratch, and far less than a byte for each score of one head.
TOKENS = 4096
LIMIT = TOKENS * TOKENS // 2
# This core also keeps a block of 256 rows, with an f32 for each distance.
BLOCK_BYTES = {"relative_vectors": 256 * 2 * TOKENS * 4}


class Storage(unittest.TestCase):
    def test_cores(self):
        for name in CORES:
            with self.subTest(name):
                inputs = make_inputs(name, Shape(B=1, H=2, G=1, Q=TOKENS, T=TOKENS, D=4, E=4))
                limit = LIMIT + BLOCK_BYTES.get(name, 0)
                self.assertLess(Explanation(name, narrow(inputs)).workspace, limit)

    def test_layers(self):
        sizes = {"...": 1, "B": 1, "H": 1, "Q": TOKENS, "T": TOKENS} | dict.fromkeys("SLXY", 64)
        for name, (flag, listed, *rest) in LAYERS.items():
            with self.subTest(name):
                given = dict(re.findall(r"([^,]+)=(\d+)", listed))
                listed = ",".join(f"{size}={sizes.get(size, n)}" for size, n in given.items())
                self.assertLess(Explanation(name, {}, flag, listed, *rest).workspace, LIMIT)

    def test_research_grows_no_faster_than_its_inputs(self):
        for path in sorted((ROOT / "examples" / "research").glob("*.mlir")):
            spec = path.read_text()
            lengths = ["N", "V"] if "T" not in re.findall(r"\w+", spec) else ["T"]
            fixed = {"B": 1, "H": 2, "D": 4, "E": 4, "N": 5, "V": 5, "T": 5}
            workspaces = []
            for tokens in [512, 2048]:
                sizes = fixed | dict.fromkeys(lengths, tokens)
                used = set(re.findall(r"\w+", "".join(re.findall(r"\[.*?\]", spec))))
                listed = ",".join(f"{name}={n}" for name, n in sizes.items() if name in used)
                workspaces.append(Explanation(spec, {}, "--grad", f"--random={listed}").workspace)
            with self.subTest(path.stem):
                # Four times the tokens make 16 times the scores.
                self.assertLess(workspaces[1], 8 * workspaces[0])


unittest.main()
