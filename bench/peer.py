"""The process of one peer: peer.py MODULE FUNCTION. Requests and answers are lines of JSON."""

import ctypes
import gc
import json
import math
import os
import sys
import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

import tensors
from agreement import find_disagreement
from contender import Contender, Job, Way

# Like attn, a call this short is made at least three times in a turn. A longer one is made twice.
SHORT_SECONDS = 0.05


class Server:
    def __init__(self, module: str, function: str) -> None:
        self.module = import_module(f"peers.{module}")
        gc.freeze()  # Spares each collection a walk through the library's own objects.
        self.function = function
        self.contenders: dict[str, Contender] = {}

    def version(self) -> str:
        return str(self.module.VERSION)

    def prepare(self, fields: Iterable[object]) -> list[tuple[str, bool, str | None]]:
        """Runs each way once. Answers its name, whether it is fused, and what is wrong with it."""
        job = Job._make(fields)
        inputs, expected = tensors.load(Path(job.inputs)), tensors.load(Path(job.expected))
        if job.tokens_first:
            inputs = tensors.swap_heads(inputs)

        def find_fault(way: Way) -> str | None:
            try:
                call, convert = self.contenders[way.name] = way.prepare()
                return find_disagreement(convert(call()), expected, inputs, job.example)
            except Exception as error:  # noqa: BLE001 (whatever a peer raises)
                return " ".join(f"{type(error).__name__}: {error}".split())[:300]

        ways = getattr(self.module, self.function)(job.example, inputs)
        return [(way.name, way.is_fused, find_fault(way)) for way in ways]

    def release(self) -> None:
        """Gives a case's memory back, which malloc has been told not to do by itself."""
        self.contenders.clear()
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)

    def time(self, name: str, seconds: float) -> float:
        """The best time in ms."""
        call, best, calls = self.contenders[name].call, math.inf, 0
        stop = time.perf_counter() + seconds
        while calls < (3 if best < SHORT_SECONDS else 2) or time.perf_counter() < stop:
            start = time.perf_counter()
            call()
            best, calls = min(best, time.perf_counter() - start), calls + 1
        return 1e3 * best


def main(module: str, function: str) -> None:
    # What a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    server = Server(module, function)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(server, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
