"""Runs random graphs through attn-run, compiled and interpreted, and reports where they differ.

Each seed gives one graph. Those that fail stay in FOLDER as SEED.mlir and SEED.safetensors.
"""

import argparse
import os
import pathlib
import subprocess
import sys

from harness.tool import GPU_FLAGS, SECONDS, retarget
from safetensors.numpy import save_file
from shapes import generate

# Small tiles, so that small tensors have many of them.
TILES = ["", "columns:24,chunk:48,block_bytes:4096", "cpu:skylake-avx512,columns:24,chunk:48"]
REFUSALS = ["out of range", "between 0 and 1"]


def find_problem(graph, spec, inputs, tiles, more_flags):
    def run(*flags):
        return subprocess.run(
            ["attn-run", spec, "--inputs", inputs, *more_flags, *retarget(flags)],
            env=os.environ | {"ATTN_TILES": tiles},
            capture_output=True,
            text=True,
            timeout=SECONDS,
            check=False,
        )

    def refuses(process):
        return process.returncode == 1 and any(text in process.stderr for text in REFUSALS)

    checked = run("--check", "--tolerance", "3e-2" if graph.mixes_floats else "2e-4")
    if checked.returncode == 0 or "has no derivative" in checked.stderr:
        return None
    if not refuses(checked):
        return f"status {checked.returncode}: {checked.stderr}"
    if not refuses(compiled := run()):
        return f"only the interpreter refuses: {checked.stderr}{compiled.stderr}"
    # A kernel reports a bad index in a value that it stores, though no result may come to read it.
    if not graph.has_bad_index and not refuses(run("--target", "reference")):
        return f"only compiled code refuses: {checked.stderr}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("seeds", nargs="+", help="such as 7, or 0-99")
    parser.add_argument("--grad", action="store_true", help="compare the gradients too")
    arguments = parser.parse_args()
    more_flags = ["--grad", "--random="] * arguments.grad
    arguments.folder.mkdir(parents=True, exist_ok=True)

    failures = 0
    for bounds in (text.split("-") for text in arguments.seeds):
        for seed in range(int(bounds[0]), int(bounds[-1]) + 1):
            graph, tiles = generate(seed), "" if GPU_FLAGS else TILES[seed % len(TILES)]
            spec = arguments.folder / f"{seed}.mlir"
            inputs = spec.with_suffix(".safetensors")
            spec.write_text(graph.spec())
            save_file(graph.data, inputs)
            if problem := find_problem(graph, spec, inputs, tiles, more_flags):
                failures += 1
                print(f"{spec}, ATTN_TILES={tiles}: {problem}", flush=True)
            else:
                spec.unlink()
                inputs.unlink()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
