"""Checks attn's GPU code, on a GPU or in the simulator. See docs/gpu-testing.md.

Each check is a process of its own. One that fails leaves its files, and prints its command.
"""

import argparse
import ast
import itertools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import numpy as np
from harness.catalogue import CORES, LAYERS, RECORDINGS
from harness.check import formula, narrow
from harness.inputs import Shape, make_inputs
from harness.tool import EXAMPLES, ROOT
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

FLOATS = {"bf16": bfloat16, "f16": np.float16, "f32": np.float32}
SHAPES = {
    "d64": Shape(B=1, H=2, G=1, Q=150, T=333, D=64, E=64),
    "d128": Shape(B=2, H=2, G=2, Q=270, T=261, D=128, E=128),
    "decode": Shape(B=3, H=8, G=2, Q=1, T=1100, D=128, E=128),
    "odd": Shape(B=2, H=3, G=1, Q=31, T=97, D=7, E=5),
    "d256": Shape(B=1, H=2, G=1, Q=130, T=200, D=256, E=256),
}
# The interpreter is slow, and there is no formula for gradients.
GRADIENT_SHAPES = {
    "d64": Shape(B=1, H=2, G=1, Q=70, T=133, D=64, E=64),
    "d128": Shape(B=1, H=1, G=1, Q=133, T=70, D=128, E=128),
    "odd": SHAPES["odd"],
}
# Its cost grows with Q*T*T.
CUBIC = "simplicial"


def save(arrays, path):
    save_file({name: np.array(x, order="C") for name, x in arrays.items()}, path)
    return path


def make_core_inputs(name, shape, dtype, most_tokens):
    if name == CUBIC:
        shape = shape._replace(B=1, Q=min(shape.Q, most_tokens), T=min(shape.T, most_tokens))
    return narrow(make_inputs(name, shape), FLOATS[dtype])


def core_command(name, dtype, shape, folder):
    inputs = make_core_inputs(name, SHAPES[shape], dtype, 70)
    expected = save(formula(name, inputs), folder / "expected")
    return example_command(name, "--inputs", save(inputs, folder / "inputs"), "--expect", expected)


def gradient_command(name, dtype, shape, folder):
    inputs = make_core_inputs(name, GRADIENT_SHAPES[shape], dtype, 19)
    normal = np.random.default_rng(0).standard_normal
    cotangent = narrow({"d_out": normal(formula(name, inputs)["out"].shape)}, FLOATS[dtype])
    given = save(inputs | cotangent, folder / "inputs")
    return example_command(name, "--inputs", given, "--grad", "--check")


def example_command(name, *flags):
    return ["attn-run", EXAMPLES[name], *flags]


def list_cores(args, shift):
    for turn, name in enumerate(CORES, shift):
        for dtype, shape in sample(args, turn, SHAPES):
            yield f"{name} {dtype} {shape}", partial(core_command, name, dtype, shape)


def list_layers(args, shift):
    for turn, (name, flags) in enumerate(LAYERS.items(), shift):
        files = [RECORDINGS / name / f"{x}.safetensors" for x in ["inputs", "expected"]]
        yield f"{name} recorded", example_command(name, "--inputs", files[0], "--expect", files[1])
        for dtype, _ in sample(args, turn, ["odd"]):
            yield f"{name} {dtype}", example_command(name, *flags, "--float", dtype, "--check")


def list_gradients(args, shift):
    for turn, name in enumerate(CORES, shift):
        for dtype, shape in sample(args, turn, GRADIENT_SHAPES):
            yield f"{name} {dtype} {shape}", partial(gradient_command, name, dtype, shape)
    for turn, (name, flags) in enumerate(LAYERS.items(), shift):
        for dtype, _ in sample(args, turn, ["odd"]):
            command = example_command(name, *flags, "--float", dtype, "--grad", "--check")
            yield f"{name} {dtype}", command


def list_edges(args, shift):
    for path in sorted((ROOT / "test" / "EndToEnd").glob("*.py")):
        for suite in ast.parse(path.read_text()).body:
            for test in suite.body if isinstance(suite, ast.ClassDef) else []:
                if getattr(test, "name", "").startswith("test"):
                    name = f"{suite.name}.{test.name}"
                    yield f"{path.stem} {name}", [sys.executable, path, "-v", name]


def random_command(seed, folder):
    return [sys.executable, ROOT / "test" / "Random" / "Inputs" / "compare.py", folder, seed]


def list_random(args, shift):
    for seed in range(args.seeds):
        yield f"seed {seed}", partial(random_command, seed)


GROUPS = {
    "cores": list_cores,
    "layers": list_layers,
    "gradients": list_gradients,
    "edges": list_edges,
    "random": list_random,
}


def sample(args, turn, shapes):
    """Pairs of a type and a shape, which differ from one example and architecture to the next."""
    shapes = [shape for shape in shapes if shape in args.shapes]
    places = itertools.product(range(len(args.floats)), range(len(shapes)))
    pairs = [(args.floats[(i + j) % len(args.floats)], shapes[j]) for i, j in places]
    count = min(args.sample or len(pairs), len(pairs))
    return [pairs[(turn * count + i) % len(pairs)] for i in range(count)]


def list_checks(args):
    """Each is a name, an architecture, and a command or a function that makes one in a folder."""
    for group, (shift, gpu) in itertools.product(args.groups, enumerate(args.gpus)):
        checks = list(GROUPS[group](args, shift))
        if args.alternate and group in ["edges", "random"]:
            checks = checks[shift :: len(args.gpus)]
        for label, command in checks:
            if re.search(args.only, name := f"{group} {label} {gpu}"):
                yield name, gpu, command


def execute(command, environment, seconds):
    """Gives a verdict and what was printed."""
    with subprocess.Popen(
        command,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            printed = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "TIMEOUT", ""
    if process.returncode:
        return "FAILED", printed or f"status {process.returncode}"
    return "skipped" if "OK (skipped" in printed else "ok", ""


def run_check(args, name, gpu, command):
    if time.time() > args.deadline:
        return "NOT RUN", ""
    folder = args.folder / re.sub(r"\W", "_", name)
    folder.mkdir(parents=True, exist_ok=True)
    command = [str(word) for word in (command(folder) if callable(command) else command)]
    flags = ["--target", args.target, "--gpu", gpu]
    environment, seconds = {}, args.timeout
    if command[0] == "attn-run":
        command += flags
        if args.sanitize:
            command[:0] = ["compute-sanitizer", "--tool", args.sanitize, "--error-exitcode", "1"]
    else:
        environment = {"ATTN_TEST_GPU": " ".join(flags), "ATTN_TEST_SECONDS": str(seconds)}
        seconds *= 4
    verdict, printed = execute(command, environment, min(seconds, args.deadline - time.time()))
    if verdict.islower():
        shutil.rmtree(folder)
        return verdict, ""
    settings = [f"{key}={shlex.quote(value)}" for key, value in environment.items()]
    return verdict, "\n".join(
        [" ".join([*settings, shlex.join(command)]), *summarize(printed, args)]
    )


def summarize(printed, args):
    noise = re.compile(r"$|[-=]{20}|Traceback|Ran \d|FAILED \(|\s+(File|\^|~)|\w+: \w+\[|.*: ok$")
    lines = [line[:300] for line in printed.splitlines() if not noise.match(line)]
    return lines[-args.lines :]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--groups", nargs="+", choices=GROUPS, default=["cores", "layers"])
    add("--only", default="", metavar="REGEX", help="of names, such as 'causal bf16'")
    add("--target", choices=["cuda", "cuda-sim"], default="cuda")
    add("--gpus", nargs="+", default=["sm_90a", "sm_80"])
    add("--floats", nargs="+", choices=FLOATS, default=list(FLOATS))
    add("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    add("--sample", type=int, default=3, help="types and shapes for each example; 0 is all")
    add("--alternate", action="store_true", help="one architecture for each edge case and seed")
    add("--seeds", type=int, default=20, help="how many random graphs")
    add("--sanitize", choices=["memcheck", "racecheck", "synccheck", "initcheck"])
    add("--timeout", type=float, default=20, help="seconds for one run of attn-run")
    add("--seconds", type=float, default=240, help="for everything")
    add("--jobs", type=int, default=os.cpu_count())
    add("--lines", type=int, default=4, help="how much of a failure to print")
    add("--folder", type=Path, help="where the files of failures stay")
    add("--verbose", action="store_true", help="also list what passes")
    args = parser.parse_args()
    args.folder = args.folder or Path(tempfile.mkdtemp(prefix="attn-"))
    args.deadline = time.time() + args.seconds
    return args


def main():
    args, start = parse_arguments(), time.time()
    verdicts = {}
    with ProcessPoolExecutor(args.jobs) as pool:
        names = {pool.submit(run_check, args, *check): check[0] for check in list_checks(args)}
        for future in as_completed(names):
            error = future.exception()
            verdict, details = ("FAILED", repr(error)) if error else future.result()
            verdicts[names[future]] = verdict
            if details or verdict == "skipped" or args.verbose:
                print(
                    f"{verdict} {names[future]}\n{details}".strip().replace("\n", "\n    "),
                    flush=True,
                )
    if failed := sorted(name for name in verdicts if verdicts[name] in ["FAILED", "TIMEOUT"]):
        print("\nFailed:", "; ".join(failed))
    counts = Counter(verdicts.values())
    print(
        ", ".join(f"{n} {verdict}" for verdict, n in counts.items()),
        f"in {time.time() - start:.0f} s",
    )
    return int(not counts["ok"] or any(verdict.isupper() for verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
