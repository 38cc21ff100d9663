"""Times attn beside its peers and this machine's limits.

`speedup` is the best peer's time over attn's. `of limit` is the time that the unmasked work takes
at the FMA peak, or one read of the keys and values if that is longer, over attn's.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cases import SUITES
from process import RunError, Tools
from scaling import run_scaling
from suite import run_suite


def parse_arguments() -> argparse.Namespace:
    cases = [name for suite in SUITES.values() for name in suite]
    parser = argparse.ArgumentParser(
        "bench/run", description=__doc__, epilog=f"cases: {', '.join(cases)}"
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="name",
        help=f"a case, a suite ({', '.join(SUITES)}) or scaling; by default every suite",
    )
    parser.add_argument("--no-peers", action="store_true", help="time attn alone")
    parser.add_argument("--seconds", type=float, default=1, help="how long each timing repeats")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of attn's programs")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - {*cases, *SUITES, "scaling"}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}. The cases are {', '.join(cases)}")
    return arguments


def main(scratch: Path) -> bool:
    arguments = parse_arguments()
    tools = Tools(arguments.bin, arguments.seconds)
    names = set(arguments.names or SUITES)
    if "scaling" in names:
        run_scaling(tools, scratch)
    if names == {"scaling"}:
        return True

    limits = tools.limits()
    print(
        f"{limits.threads} threads: {limits.flops / 1e9:.0f} GFLOP/s in f32,"
        f" {limits.bandwidth / 1e9:.0f} GB/s read"
    )
    passed = True
    for title, suite in SUITES.items():
        chosen = {
            name: replace(case, peers=()) if arguments.no_peers else case
            for name, case in suite.items()
            if names & {name, title}
        }
        if chosen:
            passed &= run_suite(title, chosen, tools, limits.threads, scratch)
    return passed


if __name__ == "__main__":
    with TemporaryDirectory(prefix="attn-bench-") as folder:
        try:
            sys.exit(0 if main(Path(folder)) else 1)
        except RunError as error:
            sys.exit(str(error))
