"""Times attn beside its peers and this machine's limits.

`speedup` is the best peer's time over attn's. `of limit` is the time that the unmasked work takes
at the peak for its type, or one read of the keys and values if that is longer, over attn's.
"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from arena import INTERFACES, Arena
from cases import SUITES
from compile_time import run_compile_time
from peers import LIBRARIES, PEERS
from process import RunError, Tools
from report import write_report
from scaling import run_scaling
from settings import run_cpus, run_threads
from suite import run_suite
from wide import run_wide

COMMANDS = {
    "compiling": "shows how the time to compile grows with the number of layers",
    "cpus": "times code for one processor against code for others",
    "report": "writes the results in docs/performance.md and the README",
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
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, metavar="PEER", help=f"some of {', '.join(PEERS)}"
    )
    parser.add_argument(
        "--no-peers", action="store_const", const=[], dest="peers", help="time attn alone"
    )
    parser.add_argument("--ways", action="store_true", help="list each way of calling each peer")
    parser.add_argument("--rounds", type=int, help="how many turns each gets: 5, or 2 for wide")
    parser.add_argument(
        "--seconds", type=float, help="how long each turn repeats: 0.1, or 0.015 for wide"
    )
    parser.add_argument("--bin", type=Path, required=True, help="the folder of attn's programs")
    parser.add_argument(
        "--cpus",
        nargs="+",
        default=["x86-64-v3", "haswell", "znver3"],
        metavar="NAME",
        help="what `cpus` compares (x86-64-v3 haswell znver3)",
    )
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
    if "report" in arguments.names and arguments.peers is not None:
        parser.error("the report needs all the peers")
    if len(arguments.cpus) < 2:
        parser.error("--cpus needs at least two names")
    seconds, rounds = (0.015, 2) if arguments.names == ["wide"] else (0.1, 5)
    arguments.seconds = seconds if arguments.seconds is None else arguments.seconds
    arguments.rounds = rounds if arguments.rounds is None else arguments.rounds
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def run(arguments: argparse.Namespace, arena: Arena) -> bool:
    names = set(arguments.names or SUITES)
    print(arena.describe_peaks(), flush=True)
    if "scaling" in names:
        run_scaling(arena.tools, arena.scratch)
    if "compiling" in names:
        run_compile_time(arena.tools, arena.scratch)
    if "threads" in names:
        run_threads(arena)
    if "cpus" in names:
        run_cpus(arena, arguments.cpus)
    if "report" in names:
        write_report(arena)
    passed, allowed = True, PEERS if arguments.peers is None else arguments.peers
    for title, suite in SUITES.items():
        chosen = {
            name: replace(case, peers=tuple(peer for peer in case.peers if peer in allowed))
            for name, case in suite.items()
            if names & {name, title}
        }
        if chosen:
            passed &= len(run_suite(title, chosen, arena, arguments.ways).rows) == len(chosen)
    if "wide" in names:
        numbers = arguments.cases or range(arguments.count)
        peers = [*(LIBRARIES if arguments.peers is None else allowed), *["flex"] * arguments.flex]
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
            closing(Arena(tools, Path(scratch), arguments.rounds)) as arena,
        ):
            return 0 if run(arguments, arena) else 1
    except RunError as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
