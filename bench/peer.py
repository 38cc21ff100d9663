"""Times one peer in a process of its own, so that no idle thread pool spins beside another."""

import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import tensors
from process import last_line

# Each peer is a function that yields contenders; the fastest counts.
PEERS = {
    "sdpa": ("peers_torch", "sdpa"),
    "flex": ("peers_torch", "flex"),
    "matmul": ("peers_torch", "matmul"),
    "ort": ("peers_onnx", "attention"),
    "jax": ("peers_jax", "jit"),
}


def time_peer(
    name: str, example: str, inputs: Path, results: Path, seconds: float, threads: int
) -> float:
    """Returns the best time in ms, and stores the results that came with it."""
    command = [sys.executable, __file__, name, example, inputs, results, seconds]
    return float(last_line(command, os.environ | {"OMP_NUM_THREADS": str(threads)}))


def best_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    stop = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def main(name: str, example: str, inputs: str, results: str, seconds: str) -> None:
    module, function = PEERS[name]
    timed = []
    for call, convert in getattr(import_module(module), function)(
        example, tensors.load(Path(inputs))
    ):
        values = convert(call())  # The first call compiles.
        timed.append((best_ms(call, float(seconds)), values))
    ms, values = min(timed, key=lambda entry: entry[0])
    tensors.save(values, Path(results))
    print(ms)


if __name__ == "__main__":
    main(*sys.argv[1:])
