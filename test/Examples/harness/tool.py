"""attn-run as a function of NumPy arrays.

A spec is the name of an example or the text of a graph.
"""

import os
import subprocess
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).parents[3]
EXAMPLES = {path.stem: path for path in sorted((ROOT / "examples").glob("*.mlir"))}

# Flags such as "--target cuda-sim --gpu sm_80", which move a test from the CPU to a GPU.
GPU_FLAGS = os.environ.get("ATTN_TEST_GPU", "").split()
# A kernel that hangs must not cost long.
SECONDS = float(os.environ.get("ATTN_TEST_SECONDS", "600"))

cpu_only = unittest.skipIf(GPU_FLAGS, "only for the CPU")
not_simulated = unittest.skipIf("cuda-sim" in GPU_FLAGS, "too large for the simulator")


def retarget(flags):
    if not GPU_FLAGS or "reference" in flags:
        return flags
    return [*(flag for flag in flags if flag not in ("--target", "cpu")), *GPU_FLAGS]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def invoke(spec, inputs, *flags):
    with scratch() as folder:
        path = EXAMPLES.get(spec)
        if path is None:
            path = folder / "spec.mlir"
            path.write_text(spec)
        save_file({name: np.array(x, order="C") for name, x in inputs.items()}, folder / "inputs")
        return subprocess.run(
            ["attn-run", path, "--inputs", folder / "inputs", *retarget(flags)],
            timeout=SECONDS,
            check=False,
            capture_output=True,
            text=True,
        )


def report(spec, inputs, *flags):
    """What a call prints. It must succeed, and warn of nothing."""
    done = invoke(spec, inputs, *flags)
    assert done.returncode == 0 and not done.stderr, (
        f"status {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done.stdout


def run(spec, inputs, *flags):
    """The results of a call, by name."""
    with scratch() as folder:
        report(spec, inputs, "--outputs", folder / "out", *flags)
        return load_file(folder / "out")


def is_left_by_cancelling(spec, inputs, name, got, tolerance, *flags):
    """Whether a result should be zero, or nearly, and is so beside the terms that cancel in it."""
    with scratch() as folder:
        save_file({name: np.array(got, order="C")}, folder / "got")
        flags = ["--expect", folder / "got", "--tolerance", str(tolerance), *flags]
        done = invoke(spec, inputs, "--target", "reference", *flags)
    return done.returncode == 0 and "terms that cancel" in done.stdout


def refusal(spec, inputs, *flags):
    """The message of a call that must fail and leave its output file alone."""
    with scratch() as folder:
        output = folder / "out"
        output.write_bytes(b"untouched")
        done = invoke(spec, inputs, "--outputs", output, *flags)
        assert done.returncode == 1, f"status {done.returncode}\n{done.stderr}"
        assert output.read_bytes() == b"untouched"
        return done.stderr
