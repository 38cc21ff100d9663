"""Runs a suite of cases, and prints its table as it goes."""

import sys
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from arena import Arena, Measurement
from cases import Case
from process import RunError


class Table(NamedTuple):
    rows: dict[str, Measurement]
    """Only the cases that ran and agreed with their peers."""
    markdown: str


def show(value: float | None, template: str = "{:.4g}") -> str:
    return "-" if value is None else template.format(value)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return geometric_mean(known) if known else None


def print_row(name: str, cells: Sequence[str]) -> str:
    line = f"| {name:<26} |" + "".join(f" {cell:>10} |" for cell in cells)
    print(line, flush=True)
    return line


def print_heading(title: str, headings: Sequence[str]) -> list[str]:
    print()
    return [print_row(title, headings), print_row("-" * 26, ["-" * 9 + ":"] * len(headings))]


def run_suite(title: str, cases: dict[str, Case], arena: Arena) -> Table:
    peers = list(dict.fromkeys(peer for case in cases.values() for peer in case.peers))
    headings = ["attn ms", *(f"{peer} ms" for peer in peers), "speedup", "of limit", "compile ms"]
    lines = print_heading(title, headings)

    def show_ratios(rows: Sequence[Measurement]) -> list[str]:
        return [
            show(mean(row.speedup for row in rows), "{:.2f}x"),
            show(mean(row.share for row in rows), "{:.0%}"),
            show(mean(row.attn.compile_ms for row in rows), "{:.0f}"),
        ]

    rows = {}
    for name, case in cases.items():
        try:
            rows[name] = row = arena.measure(case, ["cli"])["cli"]
        except RunError as error:
            print_row(name, ["FAILED"] + [""] * (len(headings) - 1))
            print(error, file=sys.stderr)
            continue
        times = [row.attn.best_ms, *map(row.peer_ms.get, peers)]
        lines.append(print_row(name, [*map(show, times), *show_ratios([row])]))
    if len(rows) > 1:
        cells = [""] * (1 + len(peers)) + show_ratios(list(rows.values()))
        lines.append(print_row("geometric mean", cells))
    return Table(rows, "\n".join(lines))
