"""Runs a suite of cases, and prints its table as it goes."""

import sys
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from arena import Arena, Measurement
from cases import Case
from peers import PEERS
from process import RunError

NOT_FUSED = "†"


class Table(NamedTuple):
    rows: dict[str, Measurement]
    """Only the cases that ran and agreed with a peer."""
    markdown: str


def show(value: float | None, template: str = "{:.4g}") -> str:
    return "-" if value is None else template.format(value)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return geometric_mean(known) if known else None


def print_row(name: str, cells: Sequence[str]) -> str:
    line = f"| {name:<26} |" + "".join(f" {cell:>13} |" for cell in cells)
    print(line, flush=True)
    return line


def print_heading(title: str, headings: Sequence[str]) -> list[str]:
    print()
    return [print_row(title, headings), print_row("-" * 26, ["-" * 12 + ":"] * len(headings))]


def show_ratios(rows: Sequence[Measurement]) -> list[str]:
    return [
        show(mean(row.speedup for row in rows), "{:.2f}x"),
        show(mean(row.share for row in rows), "{:.0%}"),
        show(mean(row.attn.compile_ms for row in rows), "{:.0f}"),
    ]


def name_best_peer(row: Measurement) -> str:
    if row.best_peer is None:
        return "-"
    return PEERS[row.best_peer].title + ("" if row.has_fused_peer else f" {NOT_FUSED}")


def print_ways(row: Measurement) -> None:
    for peer, ways in row.peers.items():
        for way in ways:
            print(f"{way.best_ms:12.4g} ms  {PEERS[peer].title}: {way.way}")


def run_suite(title: str, cases: dict[str, Case], arena: Arena, list_ways: bool = False) -> Table:
    peers = [name for name in PEERS if any(name in case.peers for case in cases.values())]
    contenders = ["attn", *(PEERS[name].title for name in peers)]
    headings = [*contenders, "best peer", "speedup", "of limit", "compile ms"]
    lines = print_heading(f"{title}, ms", headings)
    rows = {}
    for name, case in cases.items():
        try:
            rows[name] = row = arena.measure(case, ["cli"])["cli"]
        except RunError as error:
            print_row(name, ["FAILED"] + [""] * (len(headings) - 1))
            print(error, file=sys.stderr)
            continue
        times = [row.attn.best_ms, *map(row.peer_ms.get, peers)]
        lines.append(print_row(name, [*map(show, times), name_best_peer(row), *show_ratios([row])]))
        if list_ways:
            print_ways(row)
        for fault in row.faults:
            print(f"Left out of {name}: {fault}", file=sys.stderr)
    if len(rows) > 1:
        cells = [""] * (len(contenders) + 1) + show_ratios(list(rows.values()))
        lines.append(print_row("geometric mean", cells))
    return Table(rows, "\n".join(lines))
