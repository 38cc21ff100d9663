# RUN: %python %s
"""The docs' console sessions print what they show, with `...` standing for any text in a line.

A line of nothing else stands for any lines. Each spec replaces the one before.
"""

import re
import subprocess
import unittest

from harness.pages import code_blocks
from harness.tool import ROOT, scratch


def as_pattern(shown):
    return "".join(
        r"(.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown
    )


class Sessions(unittest.TestCase):
    def check_command(self, folder, command, *shown):
        command = command.replace("scripts/run", "attn-run")
        printed = subprocess.check_output(
            command, shell=True, cwd=folder, stderr=subprocess.STDOUT, text=True
        )
        self.assertRegex(printed, rf"\A{as_pattern(shown)}\Z")

    def check_page(self, page, folder):
        commands = 0
        for language, text in code_blocks(page):
            if language == "mlir":
                (folder / "streaming.mlir").write_text(text)
            for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                self.check_command(folder, *session.splitlines())
                commands += 1
        self.assertGreater(commands, 0)

    def test_tutorial(self):
        with scratch() as folder:
            self.check_page("tutorial.md", folder)

    def test_contributing(self):
        self.check_page("contributing.md", ROOT)


unittest.main()
