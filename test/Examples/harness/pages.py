"""Reads the pages under docs/."""

import re

from harness.tool import ROOT


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def code_blocks(name):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", read_page(name), re.MULTILINE | re.DOTALL)
