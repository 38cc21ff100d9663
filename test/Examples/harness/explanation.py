"""Reads what --explain prints."""

import re

from harness.tool import report


class Explanation:
    def __init__(self, spec, inputs, *flags):
        self.text = report(spec, inputs, "--explain", *flags)
        self.workspace = int(re.search(r"^workspace: (\d+) bytes", self.text, re.MULTILINE)[1])
        self.lanes = re.findall(r"lanes along (.*)", self.text)
        # For each sweep, in the order they run: flops before skipping, and the share skipped.
        self.flops, self.dead = [], []
        for kernel in self.text.split("\n\n"):
            if cost := re.search(r"= (\S+) (flops|terms)", kernel):
                dead = re.search(r"(\S+)% dead", kernel)
                self.flops.append(float(cost[1]))
                self.dead.append(float(dead[1]) / 100 if dead else 0)

    def work(self):
        """The flops that are not skipped."""
        return sum(flops * (1 - dead) for flops, dead in zip(self.flops, self.dead, strict=True))
