"""Times attn on a GPU beside its peers, or under many tile settings. See docs/gpu-testing.md."""

import argparse
import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np

from cases import LAYER_INPUTS
from jobs import DECODERS, EXAMPLES, FLOPS, Case, Figures, Job, can_run
from workers import Workers

PEERS = ["cudnn", "cudnn_folded", "flash", "flash_folded", "flex", "flex_sigmoid", "jax"]
CONTENDERS = ["attn", "attn_sm_80", *PEERS, "flex_autotuned"]
DECODE_HEADS = (32, 8)
# Of the worst row. Two right results in bf16 differ by a fifth of this.
DISAGREEMENT = 0.15


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("command", choices=["time", "tune"])
    variants = [*EXAMPLES, "layers", *LAYER_INPUTS]
    add("--variants", nargs="+", choices=variants, default=[*EXAMPLES, "layers"])
    add("--head-sizes", nargs="+", type=int, default=[64, 128, 256])
    add("--lengths", nargs="+", type=int, default=[1024, 4096, 16384])
    add("--tokens", type=int, default=16384, help="batch times length")
    add("--width", type=int, default=2048, help="heads times head size")
    caches = ["4x8192", "32x8192", "128x1024", "1x131072"]
    add("--caches", nargs="+", default=caches, metavar="BATCHxKEYS", help="for decoding")
    add("--page-size", type=int, default=16)
    add("--float", choices=["bf16", "f16", "f32"], default="bf16")
    add("--passes", nargs="+", choices=FLOPS, default=["forward"], help="backward is for peers")
    add("--contenders", nargs="+", choices=CONTENDERS, help="default: attn and the peers")
    add("--no-peers", action="store_true")
    add("--tiles", nargs="+", default=[], metavar="rows:64/128,stages:2", help="for tune")
    add("--jobs", type=int, default=min(14, os.cpu_count() or 1), help="processes that compile")
    args = parser.parse_args()
    if args.command == "tune" and not args.tiles:
        parser.error("tune needs --tiles")
    peerless = args.no_peers or args.command == "tune"
    args.contenders = [
        name
        for name in args.contenders or ["attn", *PEERS]
        if name.startswith("attn") or not peerless
    ]
    return args


def list_cases(args: argparse.Namespace) -> Iterator[tuple[Case | str, str]]:
    """Each with a pass. Decoding and layers have only the forward one."""
    for variant in args.variants:
        if variant not in EXAMPLES:
            for name in LAYER_INPUTS if variant == "layers" else [variant]:
                yield name, "forward"
        elif variant in DECODERS:
            for size, cache in itertools.product(args.head_sizes, args.caches):
                batch, keys = map(int, cache.split("x"))
                yield Case(variant, batch, *DECODE_HEADS, 1, keys, size, args.page_size), "forward"
        else:
            for part, size, length in itertools.product(args.passes, args.head_sizes, args.lengths):
                batch, heads = max(1, args.tokens // length), max(1, args.width // size)
                yield Case(variant, batch, heads, heads, length, length, size), part


def expand(pattern: str) -> Iterator[str]:
    """Gives "a:1,b:3" and "a:2,b:3" for "a:1/2,b:3"."""
    settings = (setting.partition(":") for setting in pattern.split(","))
    choices = [[name + colon + x for x in values.split("/")] for name, colon, values in settings]
    return map(",".join, itertools.product(*choices))


def list_rows(args: argparse.Namespace) -> list[list[Job]]:
    """The jobs of a row are compared with each other."""
    settings = [os.environ.get("ATTN_TILES", ""), *itertools.chain(*map(expand, args.tiles))]
    rows = (
        [
            Job(case, contender, args.float, part, tiles)
            for contender in args.contenders
            if can_run(contender, case, part)
            for tiles in (dict.fromkeys(settings) if contender.startswith("attn") else [""])
        ]
        for case, part in list_cases(args)
    )
    return [row for row in rows if row]


def disagreement(ours: Figures, theirs: Figures) -> float:
    """The largest error in any row of any result, relative to the row's norm."""
    errors = []
    for name in ours.sketches.keys() & theirs.sketches.keys():
        (projection, _), (expected, norm) = ours.sketches[name], theirs.sketches[name]
        errors.append(np.max(np.abs(projection - expected) / (norm + norm.mean() / 4)))
    return float(np.max(errors))


class Report:
    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        machine, self.bandwidth = workers.all[0].ask("describe_machine")
        print(machine, "Figures are TFLOP/s, or for decoding the share of that bandwidth.\n")

    def show(self, job: Job, figures: Figures | None) -> str:
        if figures is None:
            return "failed"
        if isinstance(job.case, str):
            return f"{figures.seconds * 1e6:.0f} us"
        rate = figures.work / figures.seconds
        return f"{rate / self.bandwidth:.0%}" if job.case.decodes else f"{rate / 1e12:.0f}"

    def compare(self, job: Job, figures: Figures, other: Figures) -> str:
        error = disagreement(figures, other)
        if error < DISAGREEMENT:
            return f"{error:.0e}"
        self.workers.failed.add(job)
        return f"WRONG {error:.0e}"

    def print_table(self, rows: Sequence[list[Job]]) -> None:
        columns = sorted({job.contender for row in rows for job in row}, key=CONTENDERS.index)
        print_header("case", "pass", *columns, "attn ms", "attn / best peer", "difference")
        for row in rows:
            measured = {job: self.workers.measure(job) for job in row}
            shown = {job.contender: self.show(job, figures) for job, figures in measured.items()}
            ours = {job: figures for job, figures in measured.items() if figures and job.is_attn}
            peers = [figures for job, figures in measured.items() if figures and not job.is_attn]
            best = min(peers, key=lambda figures: figures.seconds, default=None)
            print_row(
                row[0].case,
                row[0].part,
                *(shown.get(column, "") for column in columns),
                ", ".join(f"{x.seconds * 1e3:.3f}" for x in ours.values()),
                ", ".join(f"{best.seconds / x.seconds:.2f}" for x in ours.values() if best),
                ", ".join(self.compare(job, x, best) for job, x in ours.items() if best),
            )

    def print_tuning(self, rows: Sequence[list[Job]]) -> None:
        """Differences are from the first setting that runs."""
        winners = []
        for row in rows:
            print(f"{row[0].case} {row[0].part}\n")
            print_header("contender", "tiles", "figure", "difference")
            first, right = None, {}
            for job in row:
                figures = self.workers.measure(job)
                first = first or figures
                difference = self.compare(job, figures, first) if figures and first else ""
                print_row(job.contender, job.tiles, self.show(job, figures), difference)
                if figures and job not in self.workers.failed:
                    right[job] = Figures(figures.seconds, figures.work)
            print()
            ranked = sorted(right.items(), key=lambda entry: entry[1].seconds)[:3]
            best = [f"{job.tiles or 'default'}: {self.show(job, x)}" for job, x in ranked]
            winners.append((row[0].case, row[0].part, self.show(row[0], right.get(row[0])), *best))
        print_header("case", "pass", "default", "best", "second", "third")
        for cells in winners:
            print_row(*cells)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def main() -> int:
    args = parse_arguments()
    rows = list_rows(args)
    # A search times its candidates, so it needs the card to itself.
    jobs = [job for row in rows for job in row if job.contender != "flex_autotuned"]
    os.environ.update(
        TORCHINDUCTOR_COMPILE_THREADS="1",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
        OMP_NUM_THREADS="1",
    )
    start = time.monotonic()
    with contextlib.closing(Workers(max(1, min(args.jobs, len(jobs))))) as workers:
        # The slowest to compile go first.
        workers.prepare(sorted(jobs, key=lambda job: not job.contender.startswith(("flex", "jax"))))
        compiled = time.monotonic()
        report = Report(workers)
        (report.print_tuning if args.command == "tune" else report.print_table)(rows)
    print(
        f"\nCompiling took {compiled - start:.0f} s and timing {time.monotonic() - compiled:.0f} s."
    )
    return int(args.command == "time" and any(job.is_attn for job in workers.failed))


if __name__ == "__main__":
    sys.exit(main())
