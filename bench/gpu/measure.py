"""What a worker process does with a job."""

import contextlib
import functools
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import attention
import cases
import process
from clock import DEVICE, synchronize, time_in_bursts, time_on_device
from jobs import EXAMPLES, FLOPS, Case, Figures, Job
from libattn import Kernel
from tensors import BF16, Array, rng

TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
TOLERANCE = 1e-2
RESULTS = ("out", "d_q", "d_k", "d_v")
COMPILE_SECONDS, RUN_SECONDS, TIMING_SECONDS = (120, 5, 20) if DEVICE == "cuda" else (600,) * 3


class Bound(NamedTuple):
    """A contender with its inputs."""

    call: Callable[[], Mapping[str, Any]]
    wait: Callable[[Any], object]


@contextlib.contextmanager
def deadline(seconds: int) -> Iterator[None]:
    """Ends the process when it passes, as nothing else stops a kernel that hangs."""
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


@functools.cache
def build(job: Job) -> Any:
    """The contender, which keeps its compiled code."""
    if job.is_attn:
        example = job.case if isinstance(job.case, str) else EXAMPLES[job.case.variant]
        gpu = job.contender.partition("_")[2]
        gradients = ["q", "k", "v"] if job.part == "both" else []
        return Kernel(process.EXAMPLES / f"{example}.mlir", gpu, gradients)
    if isinstance(job.case, Case):
        return attention.make_peer(job.case, job.contender)
    import jax

    import jax_layers

    return jax.jit(getattr(jax_layers, job.case))


def bind_attn(job: Job, inputs: Mapping[str, Tensor]) -> Bound:
    os.environ["ATTN_TILES"] = job.tiles
    kernel = build(job)
    return Bound(kernel.bind(inputs), lambda _: kernel.wait())


def bind_layer(job: Job, name: str) -> Bound:
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
    arrays = cases.LAYER_INPUTS[name]()
    if job.is_attn:
        tensors = {key: torch.tensor(x, device=DEVICE) for key, x in arrays.items()}
        floats = {
            key: x.to(TYPES[job.dtype]) for key, x in tensors.items() if x.is_floating_point()
        }
        return bind_attn(job, tensors | floats)
    import jax

    dtype = {"bf16": BF16, "f16": np.float16, "f32": np.float32}[job.dtype]
    narrowed = {key: x.astype(dtype) for key, x in arrays.items() if x.dtype.kind == "f"}
    return Bound(
        functools.partial(build(job), jax.device_put(arrays | narrowed)), jax.block_until_ready
    )


def bind_case(job: Job, case: Case, inputs: list[Tensor]) -> Bound:
    if job.is_attn:
        return bind_attn(job, attention.name_inputs(case, inputs))
    call = attention.bind_peer(build(job), inputs, job.part)
    return Bound(lambda: dict(zip(RESULTS, call(), strict=False)), lambda _: synchronize())


def run_once(job: Job) -> tuple[Bound, Mapping[str, Any]]:
    """Compiles the job if need be. Attention's result is checked against its equations."""
    case = job.case
    with deadline(COMPILE_SECONDS):
        if isinstance(case, Case):
            inputs = attention.make_inputs(case, TYPES[job.dtype])
            bound = bind_case(job, case, inputs)
        else:
            bound = bind_layer(job, case)
        results = bound.call()
    with deadline(RUN_SECONDS if job.is_attn else COMPILE_SECONDS):
        bound.wait(results)
    if isinstance(case, Case):
        error = attention.relative_error(case, inputs, results["out"])
        if not error < TOLERANCE:
            raise RuntimeError(f"wrong result: relative error {error:.2g}")
    return bound, results


def prepare(job: Job) -> None:
    run_once(job)
    # Every worker would otherwise keep room for its largest case.
    torch.cuda.empty_cache()


def sketch(result: Any) -> Array:
    if not isinstance(result, Tensor):
        result = torch.tensor(np.asarray(result).astype(np.float32))
    rows = result.float().flatten(0, -2)
    direction = torch.randn(rows.size(1), generator=torch.Generator().manual_seed(0))
    projection = (rows * direction.to(rows.device)).sum(1)
    return np.asarray(torch.stack([projection, rows.norm(dim=1)]).cpu())


def count_work(job: Job) -> float:
    case = job.case
    if isinstance(case, str):
        return 0
    if case.decodes:
        elements = 2 * case.batch * case.key_heads * case.keys * case.head_size
        return float(elements * TYPES[job.dtype].itemsize)
    return FLOPS[job.part] * attention.count_live_pairs(case) * case.head_size


def time_job(job: Job) -> Figures:
    bound, results = run_once(job)
    sketches = {name: sketch(results[name]) for name in RESULTS if name in results}
    with deadline(TIMING_SECONDS):
        if isinstance(job.case, str):
            seconds = time_in_bursts(*bound)
        else:
            seconds = time_on_device(bound.call)
    return Figures(seconds, count_work(job), sketches)


def measure(job: Job) -> Figures:
    figures = time_job(job)
    torch.cuda.empty_cache()
    return figures


def describe_machine() -> tuple[str, float]:
    """A sentence, and the bytes that the card reads in a second."""
    if DEVICE != "cuda":
        return "No GPU: attn runs in the simulator, so these times mean nothing.", 1e9
    query = ["nvidia-smi", "--query-gpu=driver_version,power.limit", "--format=csv,noheader"]
    driver = subprocess.check_output(query, text=True).splitlines()[0]
    size = 8192
    a, b = torch.randn(2, size, size, device=DEVICE, dtype=torch.bfloat16)
    flops = 2 * size**3 / time_on_device(lambda: a @ b.T)
    source = torch.randn(1 << 29, device=DEVICE)
    bandwidth = source.nbytes / time_on_device(source.sum)
    copying = 2 * source.nbytes / time_on_device(lambda: torch.empty_like(source).copy_(source))
    return (
        f"{torch.cuda.get_device_name()} (driver {driver}), PyTorch {torch.__version__}, cuDNN "
        f"{torch.backends.cudnn.version()}: {flops / 1e12:.0f} TFLOP/s on a bf16 product, "
        f"{copying / 1e12:.2f} TB/s copying 2 GiB and {bandwidth / 1e12:.2f} TB/s reading it."
    ), bandwidth
