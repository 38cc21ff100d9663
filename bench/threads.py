"""What all cores gain over one, also where the work is hard to share."""

import tensors
from arena import Arena
from cases import CORES, EXTRAS, Case, ints, qkv
from suite import print_heading, print_row, show

UNEQUAL = [4096, 30, 500, 9, 120, 64, 1000, 17]

CASES = {
    "dense": CORES["dense"],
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


def run_threads(arena: Arena) -> None:
    print_heading("threads", ["ms on 1", f"ms on {arena.threads}", "gain"])
    path = arena.scratch / "inputs"
    for name, case in CASES.items():
        tensors.save(case.inputs(), path)
        one, every = (
            arena.tools.time(case.example, "--inputs", path, "--threads", threads).best_ms
            for threads in (1, arena.threads)
        )
        print_row(name, [show(one), show(every), f"{one / every:.2f}x"])
