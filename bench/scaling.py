"""How time and memory grow with the length of the sequence."""

import resource
from collections.abc import Callable
from pathlib import Path

import cases
import tensors
from process import Tools

TOKENS = 8192
LONG_CONTEXT = 65_536
MILLION = 1_000_000

LINEAR_IN_LENGTH: dict[str, Callable[[int], tensors.Tensors]] = {
    "linear": lambda tokens: cases.qkv(1, 8, 8, tokens, tokens, 64),
    "window": cases.window,
    "combiner_logsparse": cases.combiner,
    "chosen_blocks": cases.chosen_blocks,
}


def run_scaling(tools: Tools, scratch: Path) -> None:
    # First, as the figure is the largest over all children, and each starts as large as we are.
    sizes = f"B=1,H=1,G=1,Q={LONG_CONTEXT},T={LONG_CONTEXT},D=32,E=32"
    for title, flags in (("causal", []), ("causal with gradients", ["--grad"])):
        tools.run("causal", "--random", sizes, *flags)
        peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"{title}, {LONG_CONTEXT:,} tokens, one head of 32: {peak_mib:.0f} MiB at its peak")

    for example, make_inputs in LINEAR_IN_LENGTH.items():
        times = []
        for tokens in (TOKENS, 10 * TOKENS):
            tensors.save(make_inputs(tokens), scratch / "inputs")
            times.append(tools.time(example, "--inputs", scratch / "inputs").best_ms)
        print(
            f"{example}: {times[0]:.4g} ms at {TOKENS:,} tokens, {times[1]:.4g} ms at"
            f" {10 * TOKENS:,} ({times[1] / times[0]:.1f}x)",
            flush=True,
        )

    sizes = f"B=1,H=1,G=1,Q={MILLION},T={MILLION},D=64,E=64"
    timing = tools.time("window", "--random", sizes, "--set", "width=256")
    print(f"window, {MILLION:,} tokens, one head of 64: {timing.best_ms:.4g} ms")
