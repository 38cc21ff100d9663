"""Times attn and its peers on the same data, and prints a table as it goes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import tensors
from cases import Case, count_work
from peer import time_peer
from process import RunError, Timing, Tools


class Measurement(NamedTuple):
    attn: Timing
    peer_ms: dict[str, float]
    limit_ms: float | None

    @property
    def speedup(self) -> float | None:
        return min(self.peer_ms.values()) / self.attn.best_ms if self.peer_ms else None

    @property
    def share(self) -> float | None:
        return None if self.limit_ms is None else self.limit_ms / self.attn.best_ms


def measure(case: Case, tools: Tools, threads: int, scratch: Path) -> Measurement:
    """Raises RunError if attn fails or disagrees with the fastest peer."""
    inputs, path = case.inputs(), scratch / "inputs"
    tensors.save(inputs, path)
    peer_ms = {}
    for peer in case.peers:
        try:
            peer_ms[peer] = time_peer(
                peer, case.example, path, scratch / peer, tools.seconds, threads
            )
        except RunError as error:
            print(f"{peer} cannot run {case.example}: {error}", file=sys.stderr)
    flags: list[object] = ["--inputs", path, *["--grad"] * ("d_out" in inputs)]
    if "seed" in inputs:
        pass  # A peer drops other weights, so there is nothing to compare.
    elif peer_ms:
        # Wider than against the reference, since the peer has errors of its own.
        is_half = any(tensor.dtype == tensors.BF16 for tensor in inputs.values())
        fastest = min(peer_ms, key=peer_ms.__getitem__)
        flags += ["--expect", scratch / fastest, "--tolerance", 3e-2 if is_half else 1e-4]
    elif case.peers:
        raise RunError("no peer ran, so the results cannot be checked")

    work = count_work(case.example, inputs)
    if work is None:
        return Measurement(tools.time(case.example, *flags), peer_ms, None)
    # Clocks and shared memory drift, so the limits are the better of two taken around the timing.
    before, timing, after = tools.limits(), tools.time(case.example, *flags), tools.limits()
    seconds = max(
        work.flops / max(before.flops, after.flops),
        work.bytes_read / max(before.bandwidth, after.bandwidth),
    )
    return Measurement(timing, peer_ms, 1e3 * seconds)


def show(value: float | None, template: str = "{:.4g}") -> str:
    return "-" if value is None else template.format(value)


def mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return geometric_mean(known) if known else None


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"| {name:<26} |" + "".join(f" {cell:>10} |" for cell in cells), flush=True)


def run_suite(
    title: str, cases: dict[str, Case], tools: Tools, threads: int, scratch: Path
) -> bool:
    """Prints a Markdown table, and returns whether every case ran and agreed."""
    peers = list(dict.fromkeys(peer for case in cases.values() for peer in case.peers))
    headings = ["attn ms", *(f"{peer} ms" for peer in peers), "speedup", "of limit", "compile ms"]
    print()
    print_row(title, headings)
    print_row("-" * 26, ["-" * 9 + ":"] * len(headings))

    def ratios(speedup: float | None, share: float | None, compile_ms: float | None) -> list[str]:
        return [show(speedup, "{:.2f}x"), show(share, "{:.0%}"), show(compile_ms, "{:.0f}")]

    rows = []
    for name, case in cases.items():
        try:
            row = measure(case, tools, threads, scratch)
        except RunError as error:
            print_row(name, ["FAILED"] + [""] * (len(headings) - 1))
            print(error, file=sys.stderr)
            continue
        rows.append((row.speedup, row.share, row.attn.compile_ms))
        times = [row.attn.best_ms, *map(row.peer_ms.get, peers)]
        print_row(name, [*map(show, times), *ratios(*rows[-1])])
    if len(rows) > 1:
        means = map(mean, zip(*rows, strict=True))
        print_row("geometric mean", [""] * (1 + len(peers)) + ratios(*means))
    return len(rows) == len(cases)
