#!/usr/bin/env python3
"""Runs the probes on a Hopper GPU and writes one JSON file for each."""

import argparse
import importlib
import json
import tempfile
from pathlib import Path

from recorder.device import Gpu, assemble

PROBES = (
    "mma_sync",
    "matrix_moves",
    "wgmma_fragments",
    "wgmma_descriptors",
    "rounding",
    "tma",
    "mbarrier",
    "cp_async",
    "approx",
)


def format_recording(machine: dict[str, str], cases: list[dict[str, object]]) -> str:
    """Puts each case on a line of its own, so that a diff shows which ones changed."""
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    return f'{{"machine":{json.dumps(machine)},"cases":[\n{lines}\n]}}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--output", type=Path, help="the directory to write to")
    action.add_argument("--assemble-only", action="store_true", help="needs nvcc but no GPU")
    parser.add_argument("--probes", nargs="+", choices=PROBES, default=PROBES)
    args = parser.parse_args()

    for name in args.probes:
        probe = importlib.import_module(f"recorder.{name}")
        with tempfile.TemporaryDirectory() as scratch:
            cubin = assemble(probe.source(), Path(scratch))
            if args.output:
                gpu = Gpu(cubin)
                text = format_recording(gpu.describe(), list(probe.record(gpu)))
                args.output.mkdir(parents=True, exist_ok=True)
                (args.output / f"{name}.json").write_text(text)
        print(f"{name}: {'recorded' if args.output else 'assembled'}")


if __name__ == "__main__":
    main()
