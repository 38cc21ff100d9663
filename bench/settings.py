"""attn against itself: on one thread and on all, or compiled for different processors."""

from collections.abc import Mapping, Sequence

import tensors
from arena import Arena
from cases import EXTRAS, STANDARD, TRAINING, VARIANTS, Case, ints, qkv
from suite import print_heading, print_row, show

UNEQUAL = [4096, 30, 500, 9, 120, 64, 1000, 17]

# In most of these the work is hard to share.
THREADED = {
    "dense": STANDARD["dense"],
    "causal": EXTRAS["causal"],
    "one_head": Case("causal", lambda: qkv(1, 1, 1, 4096, 4096, 64)),
    "one_head_decode": Case("dense", lambda: qkv(1, 1, 1, 1, 32768, 128)),
    "unequal_lengths": Case(
        "padded", lambda: qkv(8, 1, 1, 1024, 4096, 64) | {"length": ints(UNEQUAL)}
    ),
    "unequal_lengths_decode": Case(
        "padded", lambda: qkv(8, 8, 1, 1, 32768, 128) | {"length": 8 * ints(UNEQUAL)}
    ),
}


def compare(
    arena: Arena, cases: Mapping[str, Case], flag: str, values: Sequence[object], ratio: str
) -> None:
    """Prints the time with each value of a flag, and the first time over the best other one."""
    print_heading(f"{flag}, ms", [*map(str, values), ratio])
    path = arena.scratch / "inputs"
    for name, case in cases.items():
        tensors.save(inputs := case.inputs(), path)
        flags = ["--inputs", path, *["--grad"] * ("d_out" in inputs), flag]
        rounds = [
            [arena.tools.time(case.example, *flags, value).best_ms for value in values]
            for _ in range(arena.rounds)
        ]
        first, *others = times = [min(column) for column in zip(*rounds, strict=True)]
        print_row(name, [*map(show, times), f"{first / min(others):.2f}x"])


def run_threads(arena: Arena) -> None:
    compare(arena, THREADED, "--threads", [1, arena.threads], "gain")


def run_cpus(arena: Arena, cpus: Sequence[str]) -> None:
    compare(arena, STANDARD | VARIANTS | TRAINING, "--cpu", cpus, "first / best")
