"""Looks for slow corners among random cases."""

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tensors
from arena import Arena, Measurement
from process import EXAMPLES, RunError
from suite import mean, show
from wide_cases import RandomCase, draw

# Below this time, overheads count and no limit is in reach.
LONG_MS = 1


class Row(NamedTuple):
    case: RandomCase
    interface: str
    measured: Measurement

    @property
    def is_behind(self) -> bool:
        return (self.measured.speedup or math.inf) < 1

    @property
    def long_share(self) -> float | None:
        return self.measured.share if self.measured.attn.best_ms > LONG_MS else None

    @property
    def grade(self) -> float:
        """Below 1 if it is behind a peer, or long and under half of its limit."""
        return min(self.measured.speedup or math.inf, 2 * (self.long_share or math.inf))


def describe(case: RandomCase) -> str:
    sizes = " ".join(f"{name}={size}" for name, size in case.shape._asdict().items())
    layout = "BTHD" if case.tokens_first else "BHTD"
    scalars = "".join(f" {name}={x}" for name, x in case.extras.items() if x.ndim == 0)
    return f"{case.number:>3} {case.example:<8} {case.float_type:<4} {layout} {sizes}{scalars}"


def prepare_command(case: RandomCase, seed: int, programs: Path) -> str:
    """A command that times the case again. Stores the inputs that attn-run cannot make up."""
    if case.tokens_first:
        return f"bench/run wide --seed {seed} --cases {case.number}"
    sizes = ",".join(f"{name}={size}" for name, size in case.shape._asdict().items())
    words = [
        *map(os.path.relpath, (programs / "attn-run", EXAMPLES / f"{case.example}.mlir")),
        f"--random {sizes},E={case.shape.D} --float {case.float_type} --bench",
    ]
    if case.extras:
        path = programs.parent / "wide" / f"{seed}-{case.number}.safetensors"
        path.parent.mkdir(exist_ok=True)
        tensors.save(case.extras, path)
        words.append(f"--inputs {os.path.relpath(path)}")
    return " ".join(words)


def print_case(rows: Sequence[Row], command: str) -> None:
    """`rows` has one for each interface."""
    worst = min(rows, key=lambda row: row.grade).measured
    times = {row.interface: row.measured.attn.best_ms for row in rows} | worst.peer_ms
    listed = ", ".join(f"{name} {ms:.3g}" for name, ms in times.items())
    ratios = f"{show(worst.speedup, '{:.2f}x'):>6} {show(worst.share, '{:.0%}'):>4}"
    print(f"{ratios} {describe(rows[0].case)}: {listed}\n{'':16}{command}")


def print_summary(interface: str, rows: Sequence[Row]) -> None:
    shares = [row.long_share for row in rows if row.long_share is not None]
    parts = [f"{interface}: {len(rows)} cases"]
    if speedup := mean(row.measured.speedup for row in rows):
        behind = sum(row.is_behind for row in rows)
        parts.append(f"{behind} behind the best peer, {speedup:.2f}x in geometric mean")
    if shares:
        parts.append(
            f"of {len(shares)} over {LONG_MS} ms, {sum(share < 0.5 for share in shares)} under half"
            f" of their limit, {mean(shares):.0%} in geometric mean"
        )
    print("; ".join(parts))


def run_wide(
    arena: Arena,
    seed: int,
    numbers: Sequence[int],
    interfaces: Sequence[str],
    peers: Sequence[str],
    shown: int,
) -> bool:
    """Prints the worst cases and a summary. Returns whether every case ran and agreed."""
    cases, failures = [], 0
    for number in numbers:
        case = draw(seed, number)
        try:
            measured = arena.measure(case.to_case(peers), interfaces)
        except RunError as error:
            print(f"FAILED {describe(case)}: {error}", file=sys.stderr)
            failures += 1
            continue
        if measured:
            cases.append([Row(case, *entry) for entry in measured.items()])
            for fault in cases[-1][0].measured.faults:
                print(f"Left out of {describe(case)}: {fault}", file=sys.stderr)

    cases.sort(key=lambda rows: min(row.grade for row in rows))
    print("\nThe worst first: speedup, share of the limit, number, case and times in ms\n")
    for rows in cases[:shown]:
        print_case(rows, prepare_command(rows[0].case, seed, arena.tools.folder))
    print()
    for interface in interfaces:
        print_summary(
            interface, [row for rows in cases for row in rows if row.interface == interface]
        )
    if failures:
        print(f"{failures} cases failed")
    return not failures
