"""How calls are timed, in seconds."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

# Without a GPU, attn's kernels run in the simulator, which only tests this harness.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WARM_CALLS = 10
TIMED_CALLS = 40
BURSTS = 5


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def time_on_device(call: Callable[[], object]) -> float:
    """The median time that the device spends on a call, starting with a cold L2."""
    if DEVICE != "cuda":
        return time_in_bursts(call, lambda _: None)
    larger_than_l2 = torch.ones(32 << 20, device="cuda")
    for _ in range(WARM_CALLS):
        call()
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(TIMED_CALLS)]
    # Stall the stream while the host queues the calls, so that no span includes launch overhead.
    torch.cuda._sleep(50_000_000)
    for start, end in spans:
        larger_than_l2.sum()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in spans)) / 1e3


def time_in_bursts(call: Callable[[], Any], wait: Callable[[Any], object]) -> float:
    """The wall time of calls queued back to back, for work that is not on PyTorch's stream."""
    bursts, calls = (BURSTS, TIMED_CALLS) if DEVICE == "cuda" else (1, 1)
    times = []
    for _ in range(bursts):
        start = time.perf_counter()
        for _ in range(calls):
            results = call()
        wait(results)
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)
