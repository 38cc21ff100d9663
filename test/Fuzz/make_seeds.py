"""Writes each fuzzer's first inputs, and a dictionary of its words, into a folder."""

import json
import re
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

root = Path(__file__).parents[2]
manual = (root / "docs/language.md").read_text()
specs = [path.read_text() for path in sorted(root.glob("examples/*.mlir"))]
specs += re.findall(r"```mlir\n(.*?)```", manual, re.DOTALL)
# These reach the messages, and MLIR's generic form.
for path in sorted(root.glob("test/Graph/invalid-*.mlir")):
    specs += path.read_text().split("// -----")
specs = [re.sub(r"//.*\n", "", spec) for spec in specs]
patterns = re.findall(r'attn\.\w+ (?:\w+ )?"(.*?)"(?:.*?(?:over|along) "(.*?)")?', "\n".join(specs))
types = [np.float32, np.float64, np.bool_, np.int16, np.int64, np.uint32, np.complex64]
files = [
    save({"x": np.ones((2, 3), dtype), "y": np.ones(shape)}, {"format": "np"})
    for dtype in types
    for shape in [(), (0, 2)]
]
headers = [file[8 : 8 + int.from_bytes(file[:8], "little")] for file in files]
numbers = ["-1", "0", "1e400", "4294967296", "9223372036854775807"]

for name, (seeds, words) in {
    "specs": (specs, re.findall(r"[%@]?[a-z_][\w.]+", " ".join(re.findall(r"`.*?`", manual)))),
    "patterns": (["\n".join(pair) for pair in patterns], ["...", "->", "()"]),
    "tensor-files": (files + headers, ["BF16", "F16", "I8", "U8", "U16", "U64", "null"]),
}.items():
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(seeds):
        (folder / f"seed-{i}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    lines = (json.dumps(word) + "\n" for word in sorted({*words, *numbers}))
    folder.with_suffix(".dict").write_text("".join(lines))
