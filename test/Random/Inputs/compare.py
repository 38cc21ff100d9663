"""Compares compiled code with the interpreter on random graphs. See docs/random-tests.md."""

import argparse
import pathlib
import shlex
import signal
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import predicates
import shapes
from harness.tool import GPU_FLAGS, SECONDS
from judge import Verdict, judge, with_cotangents
from safetensors.numpy import save_file
from shrink import shrink

FAMILIES = {"graphs": shapes.generate, "predicates": predicates.generate}


def judge_in_time(case):
    # This timer counts processor time, and its signal ends the process.
    signal.setitimer(signal.ITIMER_PROF, min(SECONDS, 120))
    return judge(case)


class Worker:
    """Judges in another process, which lasts until a case crashes it."""

    def __init__(self):
        self.pool = ProcessPoolExecutor(1)

    def judge(self, case):
        try:
            return self.pool.submit(judge_in_time, case).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return Verdict("crash or hang")


def save(case, spec):
    """Gives the command that runs the files, with row-major tensors."""
    inputs = spec.with_suffix(".safetensors")
    spec.parent.mkdir(parents=True, exist_ok=True)
    spec.write_text(case.spec())
    save_file({name: np.array(x, order="C") for name, x in with_cotangents(case).items()}, inputs)
    machine = case.machine
    flags = {"inputs": inputs, "wrt": ",".join(case.wrt)} | vars(machine) | {"tiles": ""}
    words = [f"--{name}={value}" for name, value in flags.items() if value]
    command = ["attn-run", str(spec), *words, *["--grad"] * bool(case.wrt), "--check"]
    return f"ATTN_TILES={machine.tiles} {shlex.join(command)}"


def report(arguments, worker, seed, case, verdict):
    print(f"seed {seed}: {verdict.kind}: {verdict.detail}", flush=True)
    if not verdict.is_failure or arguments.no_shrink:
        return
    if verdict.kind != "invalid":
        case, verdict = shrink(case, verdict, worker.judge)
        print(save(case, arguments.folder / f"{seed}.mlir"))
    views = ", only on views" * (case.layout is not None)
    print(f"{case.spec()}{case.sizes}: {verdict.detail}{views}\n", flush=True)


def parse_seeds(text):
    bounds = text.split("-")
    return range(int(bounds[0]), int(bounds[-1]) + 1)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=pathlib.Path, help="where the files of failures go")
    add("seeds", nargs="+", type=parse_seeds, help="such as 7, or 0-99")
    add("--family", choices=FAMILIES, default="graphs")
    add("--target", choices=["cpu", "cuda", "cuda-sim"], help="in place of each seed's own")
    add("--gpu", help="likewise, an architecture such as sm_80")
    add("--f64", action="store_true", help="make every float input f64, on the CPU")
    add("--no-shrink", action="store_true", help="only list the seeds that fail")
    return parser.parse_args([*sys.argv[1:], *GPU_FLAGS])


def main():
    arguments, worker = parse_arguments(), Worker()
    runs, verdicts, failures = Counter(), Counter(), 0
    for seed in (seed for seeds in arguments.seeds for seed in seeds):
        target = "cpu" if arguments.f64 else arguments.target
        for drawn in FAMILIES[arguments.family](seed, target, arguments.gpu):
            case = drawn.in_f64() if arguments.f64 else drawn.fit_to_machine()
            verdict = worker.judge(case)
            runs[f"{case.machine.target} {'gradient' if case.wrt else 'forward'}"] += 1
            verdicts[verdict.kind] += 1
            if verdict.is_failure or verdict.kind == "ill-conditioned":
                report(arguments, worker, seed, case, verdict)
            if verdict.is_failure:
                failures += 1
                break
    worker.pool.shutdown()
    for counts in (runs, verdicts):
        print(", ".join(f"{counts[name]} {name}" for name in sorted(counts)))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
