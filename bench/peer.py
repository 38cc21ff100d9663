"""The process of one contender that Python calls. It answers each job with the best time in ms."""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import tensors
from contender import Contender, Job

# Each is a function that yields contenders; the fastest counts.
FUNCTIONS = {
    "sdpa": ("peers_torch", "sdpa"),
    "flex": ("peers_torch", "flex"),
    "matmul": ("peers_torch", "matmul"),
    "ort": ("peers_onnx", "attention"),
    "jax": ("peers_jax", "jit"),
    "python": ("from_python", "call"),
}


def best_ms(call: Callable[[], object], seconds: float, rival_ms: float) -> float:
    """Of at least three calls, or two if those take over twice as long as the rival."""
    best, calls = math.inf, 0
    stop = time.perf_counter() + seconds
    while calls < (2 if best > 2 * rival_ms else 3) or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        best, calls = min(best, 1e3 * (time.perf_counter() - start)), calls + 1
    return best


def serve(function: Callable[[str, tensors.Tensors], Iterator[Contender]], job: Job) -> float:
    inputs = tensors.load(Path(job.inputs))
    if job.tokens_first:
        inputs = tensors.swap_heads(inputs)
    best = math.inf
    for call, convert in function(job.example, inputs):
        value = call()  # The first call compiles.
        ms = best_ms(call, job.seconds, min(best, job.rival_ms))
        if ms < best:
            best, results = ms, convert(value)
    tensors.save(results, Path(job.results))
    return best


def main(name: str) -> None:
    # What a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module, function = FUNCTIONS[name]
    contenders = getattr(import_module(module), function)
    for line in sys.stdin:
        print(serve(contenders, Job(*json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
