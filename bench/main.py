"""Times attn beside its peers and this machine's limits.

`speedup` is the best peer's time over attn's. `of limit` is the time that the unmasked work takes
at the FMA peak, or one read of the keys and values if that is longer, over attn's.
"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from arena import INTERFACES, Arena
from cases import SUITES
from process import RunError, Tools
from report import write_report
from scaling import run_scaling
from suite import run_suite
from threads import run_threads
from wide import run_wide

COMMANDS = {
    "report": "writes the tables and the chart of docs/performance.md",
    "scaling": "shows how time and memory grow with length",
    "threads": "times one thread against all",
    "wide": "times random cases, and lists the worst",
}


def parse_arguments() -> argparse.Namespace:
    cases = [name for suite in SUITES.values() for name in suite]
    commands = " ".join(f"`{name}` {effect}." for name, effect in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "bench/run", description=__doc__, epilog=f"{commands} The cases are {', '.join(cases)}."
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="name",
        help=f"a case, a suite ({', '.join(SUITES)}) or a command; by default every suite",
    )
    parser.add_argument("--no-peers", action="store_true", help="time attn alone")
    parser.add_argument(
        "--seconds", type=float, help="how long each timing repeats: 1, or 0.03 for wide"
    )
    parser.add_argument("--bin", type=Path, required=True, help="the folder of attn's programs")
    wide = parser.add_argument_group("options of wide")
    wide.add_argument("--seed", type=int, default=0, help="picks other cases")
    wide.add_argument("--count", type=int, default=200, help="how many cases to time (200)")
    wide.add_argument("--cases", type=int, nargs="+", metavar="N", help="time only these")
    wide.add_argument(
        "--interfaces", nargs="+", choices=INTERFACES, default=["c++"], help="c++ by default"
    )
    wide.add_argument("--flex", action="store_true", help="also FlexAttention, at 4 s a case")
    wide.add_argument("--show", type=int, default=30, help="how many cases to list (30)")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - {*cases, *SUITES, *COMMANDS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}. The cases are {', '.join(cases)}")
    if "report" in arguments.names and arguments.no_peers:
        parser.error("the report needs the peers")
    if arguments.seconds is None:
        arguments.seconds = 0.03 if arguments.names == ["wide"] else 1
    return arguments


def run(arguments: argparse.Namespace, arena: Arena) -> bool:
    names = set(arguments.names or SUITES)
    print(f"{arena.threads} threads: {arena.peak_flops / 1e9:.0f} GFLOP/s in f32", flush=True)
    if "scaling" in names:
        run_scaling(arena.tools, arena.scratch)
    if "threads" in names:
        run_threads(arena)
    if "report" in names:
        write_report(arena)
    passed = True
    for title, suite in SUITES.items():
        chosen = {
            name: replace(case, peers=()) if arguments.no_peers else case
            for name, case in suite.items()
            if names & {name, title}
        }
        if chosen:
            passed &= len(run_suite(title, chosen, arena).rows) == len(chosen)
    if "wide" in names:
        numbers = arguments.cases or range(arguments.count)
        peers = [] if arguments.no_peers else ["sdpa", "ort", *["flex"] * arguments.flex]
        passed &= run_wide(
            arena, arguments.seed, numbers, arguments.interfaces, peers, arguments.show
        )
    return passed


def main() -> int | str:
    arguments = parse_arguments()
    tools = Tools(arguments.bin.resolve(), arguments.seconds)
    try:
        with (
            TemporaryDirectory(prefix="attn-bench-") as scratch,
            closing(Arena(tools, Path(scratch))) as arena,
        ):
            return 0 if run(arguments, arena) else 1
    except RunError as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
