# RUN: %python %s
"""The gallery lists every example, and its pictures are the weights that the examples give."""

import re
import unittest

import numpy as np
from harness.check import narrow
from harness.pages import code_blocks, read_page
from harness.tool import EXAMPLES, ROOT, run

CELLS = 12
PER_LINE = 4


def picture(name, caption, tokens=(CELLS,), **given):
    """With equal scores and one-hot values, the result is the matrix of weights."""
    count = np.prod(tokens)
    zeros = np.zeros((1, 1, *tokens, 1))
    inputs = {"q": zeros, "k": zeros, "v": np.eye(count).reshape(1, 1, *tokens, count)}
    weights = run(name, narrow(inputs | given))["out"]
    step = count // CELLS
    seen = weights.reshape(CELLS, step, CELLS, step).any((1, 3))
    return [name, caption, *(" ".join(row) for row in np.where(seen, "#", "."))]


def draw():
    blocks = [[[[0, -1], [0, 1], [1, 2], [0, 3], [2, 4], [1, 5]]]]
    pictures = [
        picture("causal", ""),
        picture("window", "width 4", width=4),
        picture("prefix_lm", "prefix 5", prefix=[5]),
        picture("document", "of 3, 5 and 4 tokens", doc=[np.repeat([0, 1, 2], [3, 5, 4])]),
        picture("padded", "length 8", length=[8]),
        picture("neighbourhood", "2 by 6, radius 1", (2, 6), radius=1),
        picture("chosen_blocks", "two of six blocks", (384,), blocks=blocks),
        picture("dropout", "rate 0.25", rate=0.25, seed=1),
    ]
    bands = []
    for first in range(0, len(pictures), PER_LINE):
        lines = zip(*pictures[first : first + PER_LINE], strict=True)
        bands.append("".join(side_by_side(cells) for cells in lines))
    return "\n".join(bands)


def side_by_side(cells):
    return "".join(cell.ljust(2 * CELLS + 3) for cell in cells).rstrip() + "\n"


class Gallery(unittest.TestCase):
    def test_lists_every_example(self):
        listed = re.findall(r"\[(\w+)\]\(\.\./examples/\1\.mlir\)", read_page("gallery.md"))
        self.assertCountEqual(listed, EXAMPLES)

    def test_lists_every_research_example(self):
        listed = re.findall(r"\(\.\./(examples/research/\w+\.mlir)\)", read_page("gallery.md"))
        self.assertCountEqual([ROOT / x for x in listed], ROOT.glob("examples/research/*.mlir"))

    def test_pictures(self):
        drawn = draw()
        self.assertTrue(code_blocks("gallery.md") == [("text", drawn)], f"they should be\n{drawn}")


unittest.main()
