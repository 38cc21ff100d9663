# RUN: %python %s
"""The tutorial's commands print what it says, with `...` standing for any text in a line.

A line of nothing else stands for any lines. Each spec replaces the one before.
"""

import re
import subprocess
import unittest

from harness.pages import code_blocks
from harness.tool import scratch


def as_pattern(shown):
    return "".join(
        r"(.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown
    )


class Tutorial(unittest.TestCase):
    def check_command(self, folder, command, *shown):
        program, *arguments = command.split()
        self.assertEqual(program, "scripts/run")
        printed = subprocess.check_output(["attn-run", *arguments], cwd=folder, text=True)
        self.assertRegex(printed, rf"\A{as_pattern(shown)}\Z")

    def test_commands(self):
        commands = 0
        with scratch() as folder:
            for language, text in code_blocks("tutorial.md"):
                if language == "mlir":
                    (folder / "streaming.mlir").write_text(text)
                    continue
                for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    self.check_command(folder, *session.splitlines())
                    commands += 1
        self.assertGreater(commands, 0)


unittest.main()
