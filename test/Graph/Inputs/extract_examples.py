"""Prints the ```mlir blocks of a Markdown file as one split input file."""

import re
import sys

with open(sys.argv[1], encoding="utf-8") as page:
    blocks = re.findall(r"^```mlir\n(.*?)^```", page.read(), re.MULTILINE | re.DOTALL)
assert blocks, "the page has no examples"
print("// -----\n".join(blocks))
