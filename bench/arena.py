"""Times attn and its peers on the same data, in turns, and compares their results."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tensors
from agreement import find_disagreement
from cases import Case, count_work
from contender import Job, Timing
from peers import PACKAGE, PEERS, Peer
from process import EXAMPLES, Resident, RunError, Tools
from roster import Roster
from tensors import Tensors

INTERFACES = ("c++", "cli", "python")


@dataclass
class Entrant:
    """One way to run a case, and its best time so far."""

    way: str
    is_fused: bool
    time: Callable[[], Timing]
    best_ms: float = math.inf
    compile_ms: float | None = None

    def take_turn(self) -> None:
        ms, compile_ms = self.time()
        self.best_ms = min(self.best_ms, ms)
        if compile_ms is not None:
            self.compile_ms = min(self.compile_ms or math.inf, compile_ms)


class Measurement(NamedTuple):
    attn: Entrant
    peers: dict[str, list[Entrant]]
    """Each peer's ways that agreed with attn."""
    faults: list[str]
    """What went wrong with the other ways."""
    limit_ms: float | None

    @property
    def peer_ms(self) -> dict[str, float]:
        return {name: min(way.best_ms for way in ways) for name, ways in self.peers.items()}

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=self.peer_ms.__getitem__, default=None)

    @property
    def has_fused_peer(self) -> bool:
        return any(way.is_fused for ways in self.peers.values() for way in ways)

    @property
    def speedup(self) -> float | None:
        return min(self.peer_ms.values()) / self.attn.best_ms if self.peers else None

    @property
    def share(self) -> float | None:
        return None if self.limit_ms is None else self.limit_ms / self.attn.best_ms


class Arena:
    """Keeps a process for each contender, until it is closed."""

    def __init__(self, tools: Tools, scratch: Path, rounds: int) -> None:
        self.tools, self.scratch, self.rounds = tools, scratch, rounds
        self.threads, self.peak_flops, _ = tools.limits(0)
        package = tools.folder.parent / "python"
        environment = {"OMP_NUM_THREADS": str(self.threads), "PYTHONPATH": str(package)}
        self.roster = Roster(environment, tools.seconds)
        self.caller: Resident | None = None

    def close(self) -> None:
        self.roster.close()
        self.close_caller()

    def describe_peaks(self) -> str:
        peaks = (f"{flops / 1e9:.0f} GFLOP/s in {name}" for name, flops in self.peak_flops.items())
        return f"{self.threads} threads, with peaks of {' and '.join(peaks)}"

    def close_caller(self) -> None:
        if self.caller:
            self.caller.close()
            self.caller = None

    def measure(self, case: Case, interfaces: Sequence[str]) -> dict[str, Measurement]:
        """Raises RunError if attn fails, or if no peer agrees with it."""
        try:
            return self.run_rounds(case, interfaces)
        finally:
            self.roster.release([PACKAGE, *(PEERS[name] for name in case.peers)])

    def run_rounds(self, case: Case, interfaces: Sequence[str]) -> dict[str, Measurement]:
        inputs = case.inputs()
        job = Job(
            case.example, self.scratch / "inputs", case.tokens_first, self.scratch / "expected"
        )
        tensors.save(tensors.swap_heads(inputs) if case.tokens_first else inputs, job.inputs)
        ours = self.enter_attn(interfaces, job, inputs)
        if not ours:
            return {}
        peers, faults = {}, []
        for name in case.peers:
            peers[name], found = self.enter(PEERS[name], job)
            faults += found
        peers = {name: ways for name, ways in peers.items() if ways}
        if case.peers and not peers:
            raise RunError("\n".join([*faults, "no peer confirms attn's results"]))

        work, bandwidth = count_work(case.example, inputs), 0.0
        rivals = [way for ways in peers.values() for way in ways]
        for turn in range(1, self.rounds + 1):
            for entrant in [*ours.values(), *rivals]:
                entrant.take_turn()
            # The more often a way has been far behind, the less likely it is that noise did that.
            lead = min((way.best_ms for way in rivals), default=0)
            rivals = [way for way in rivals if way.best_ms <= lead * (1 + 2 / turn)]
            if work:
                bandwidth = max(bandwidth, self.measure_limits(work.bytes_read))
        limit_ms = None
        if work:
            peak = self.peak_flops["bf16" if work.is_bf16 else "f32"]
            limit_ms = 1e3 * max(work.flops / peak, work.bytes_read / bandwidth)
        return {
            name: Measurement(entrant, peers, faults, limit_ms) for name, entrant in ours.items()
        }

    def measure_limits(self, bytes_read: float) -> float:
        """Returns the bandwidth. Keeps the best peaks, as a disturbed one would flatter attn."""
        limits = self.tools.limits(bytes_read)
        for float_type, flops in limits.flops.items():
            self.peak_flops[float_type] = max(self.peak_flops[float_type], flops)
        return limits.bandwidth

    def enter(self, peer: Peer, job: Job) -> tuple[list[Entrant], list[str]]:
        """The peer's ways that give the expected results, and what is wrong with the others."""

        def time(way: str) -> Timing:
            try:
                return Timing(self.roster.ask(peer, "time", way, self.tools.seconds))
            except RunError as error:
                raise RunError(f"{peer.title} ({way}): {error.last_line}") from error

        try:
            ways = self.roster.ask(peer, "prepare", job) if self.roster.start(peer) else []
        except RunError as error:
            return [], [f"{peer.title}: {error.last_line}"]
        return (
            [Entrant(way, fused, partial(time, way)) for way, fused, fault in ways if not fault],
            [f"{peer.title} ({way}): {fault}" for way, _, fault in ways if fault],
        )

    def enter_attn(
        self, interfaces: Sequence[str], job: Job, inputs: Tensors
    ) -> dict[str, Entrant]:
        """Stores the expected results, with which all the interfaces must agree."""
        flags = ["--inputs", job.inputs, *["--grad"] * ("d_out" in inputs)]
        results, entrants = [], {}
        if "cli" in interfaces and not job.tokens_first:  # Files hold dense tensors.
            entrants["cli"] = Entrant("cli", True, partial(self.tools.time, job.example, *flags))
            self.tools.run(job.example, *flags, "--outputs", job.expected)
            results.append(tensors.load(job.expected))
        if {"c++", "python"} & set(interfaces):
            time, out = self.prepare_in_cpp(job)
            results.append(out)
            if "c++" in interfaces:
                entrants["c++"] = Entrant("c++", True, time)
        if not results:
            return {}
        if len(results) > 1 and (fault := find_disagreement(results[1], results[0], inputs)):
            raise RunError(f"through c++, {fault}")
        tensors.save(results[0], job.expected)
        if "python" in interfaces:
            ways, faults = self.enter(PACKAGE, job)
            if not ways:
                raise RunError("\n".join(faults) or self.roster.absences[PACKAGE])
            entrants["python"] = ways[0]
        return entrants

    def prepare_in_cpp(self, job: Job) -> tuple[Callable[[], Timing], Tensors]:
        """A function that times attn-call, and its results."""
        entries, results = tensors.locate(job.inputs), self.scratch / "out"
        # Bytes that are never touched, whose strides count elements.
        views = {name: np.empty(entry.shape, np.uint8) for name, entry in entries.items()}
        if job.tokens_first:
            views = tensors.swap_heads(views)
        paths = EXAMPLES / f"{job.example}.mlir", job.inputs, results
        words: list[object] = [json.dumps(str(path), ensure_ascii=False) for path in paths]
        for name, view in views.items():
            words += [name, entries[name].type, entries[name].offset, view.ndim]
            words += [x for axis in zip(view.shape, view.strides, strict=True) for x in axis]

        def time(seconds: float) -> Timing:
            command = [self.tools.folder / "attn-call"]
            self.caller = self.caller or Resident(command, {}, self.tools.seconds)
            try:
                return Timing(float(self.caller.ask(" ".join(map(str, [seconds, *words])))))
            except RunError:
                self.close_caller()
                raise

        time(0)
        out = np.fromfile(results, tensors.TYPES[entries["q"].type]).reshape(entries["q"].shape)
        out = out.swapaxes(1, 2) if job.tokens_first else out
        return partial(time, self.tools.seconds), {"out": out}
