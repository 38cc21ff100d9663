"""Times attn and its peers on the same data, one after another, and compares their results."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tensors
from cases import Case, count_work
from contender import Job, Timing
from process import EXAMPLES, Resident, RunError, Tools
from tensors import Tensors

INTERFACES = ("c++", "cli", "python")
# Wider than against the reference, since the peer has errors of its own.
TOLERANCES = {"f32": 1e-4, "f16": 5e-3, "bf16": 3e-2}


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


class Arena:
    """Keeps a process for each contender, until it is closed."""

    def __init__(self, tools: Tools, scratch: Path) -> None:
        self.tools, self.scratch = tools, scratch
        self.threads, self.peak_flops, _ = tools.limits(0)
        self.residents: dict[str, Resident] = {}

    def close(self) -> None:
        while self.residents:
            self.residents.popitem()[1].close()

    def measure(self, case: Case, interfaces: Sequence[str]) -> dict[str, Measurement]:
        """Raises RunError if attn fails or disagrees with the fastest peer."""
        inputs, path = case.inputs(), self.scratch / "inputs"
        tensors.save(tensors.swap_heads(inputs) if case.tokens_first else inputs, path)
        results = self.scratch / "results"
        job = Job(case.example, path, case.tokens_first, results, self.tools.seconds, math.inf)
        peer_ms, expected = self.time_peers(case.peers, job)
        if "seed" in inputs:
            expected = {}  # A peer drops other weights, so there is nothing to compare.
        types = {x.dtype for x in inputs.values()}
        tolerance = max(TOLERANCES[name] for name, x in tensors.FLOATS.items() if x in types)

        timings = {}
        for interface in interfaces:
            if interface == "cli" and case.tokens_first:
                continue  # Files hold dense tensors.
            timings[interface], got = self.time_attn(interface, job, inputs)
            for name, values in expected.items():
                if not (error := tensors.find_error(got[name], values)) <= tolerance:
                    raise RunError(f"through {interface}, {name} is off the peer's by {error:.2g}")
        limit_ms = self.find_limit_ms(case.example, inputs)
        return {name: Measurement(timing, peer_ms, limit_ms) for name, timing in timings.items()}

    def time_peers(self, peers: Sequence[str], job: Job) -> tuple[dict[str, float], Tensors]:
        """Each one's time, and the results of the fastest."""
        times, results = {}, {}
        for peer in peers:
            try:
                times[peer] = self.time_in_python(peer, job)
            except RunError as error:
                print(f"{peer} cannot run {job.example}: {error}", file=sys.stderr)
                continue
            if times[peer] < job.rival_ms:
                job, results = job._replace(rival_ms=times[peer]), tensors.load(job.results)
        if peers and not times:
            raise RunError("no peer ran, so the results cannot be checked")
        return times, results

    def time_attn(self, interface: str, job: Job, inputs: Tensors) -> tuple[Timing, Tensors]:
        if interface == "c++":
            return self.time_in_cpp(job)
        if interface == "python":
            timing = Timing(self.time_in_python(interface, job))
        else:
            flags = ["--inputs", job.inputs, "--outputs", job.results]
            timing = self.tools.time(job.example, *flags, *["--grad"] * ("d_out" in inputs))
        return timing, tensors.load(job.results)

    def time_in_python(self, name: str, job: Job) -> float:
        command = [sys.executable, Path(__file__).with_name("peer.py"), name]
        return self.ask(name, command, json.dumps(job, default=str))

    def time_in_cpp(self, job: Job) -> tuple[Timing, Tensors]:
        entries = tensors.locate(job.inputs)
        # Bytes that are never touched, whose strides count elements.
        views = {name: np.empty(entry.shape, np.uint8) for name, entry in entries.items()}
        if job.tokens_first:
            views = tensors.swap_heads(views)
        paths = EXAMPLES / f"{job.example}.mlir", job.inputs, job.results
        words = [job.seconds, *(json.dumps(str(path), ensure_ascii=False) for path in paths)]
        for name, view in views.items():
            words += [name, entries[name].type, entries[name].offset, view.ndim]
            words += [x for axis in zip(view.shape, view.strides, strict=True) for x in axis]
        ms = self.ask("c++", [self.tools.folder / "attn-call"], " ".join(map(str, words)))
        out = np.fromfile(job.results, tensors.TYPES[entries["q"].type]).reshape(entries["q"].shape)
        return Timing(ms), {"out": out.swapaxes(1, 2) if job.tokens_first else out}

    def ask(self, name: str, command: Sequence[object], line: str) -> float:
        if name not in self.residents:
            package = self.tools.folder.parent / "python"
            env = {"OMP_NUM_THREADS": str(self.threads), "PYTHONPATH": str(package)}
            self.residents[name] = Resident(command, env)
        try:
            return float(self.residents[name].ask(line))
        except RunError:
            self.residents.pop(name).close()
            raise

    def find_limit_ms(self, example: str, inputs: Tensors) -> float | None:
        work = count_work(example, inputs)
        if work is None:
            return None
        limits = self.tools.limits(work.bytes_read)
        # A disturbed timing of the peak would flatter attn.
        self.peak_flops = max(self.peak_flops, limits.flops)
        return 1e3 * max(work.flops / self.peak_flops, work.bytes_read / limits.bandwidth)
