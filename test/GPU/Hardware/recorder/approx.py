"""The error of the approximate f32 functions over every input of a range, and their edge cases."""

from collections.abc import Iterator

import numpy as np

from .device import Gpu
from .encoding import Case

BLOCKS, THREADS = 1024, 256
TINY, HUGE = 2.0**-126, float(np.finfo(np.float32).max)
EXACT = {"ex2": "exp2(x)", "lg2": "log2(x)", "rcp": "1 / x", "tanh": "tanh(x)"}
# Each range keeps one sign and runs away from zero, so its bit patterns are consecutive.
RANGES: dict[str, list[tuple[float, float]]] = {
    "ex2.approx.ftz.f32": [(-TINY, -1), (-1, -126), (TINY, 1), (1, 127)],
    "lg2.approx.ftz.f32": [(TINY, 0.5), (0.5, 2), (2, HUGE)],
    "rcp.approx.ftz.f32": [(TINY, 2.0**126), (-TINY, -(2.0**126))],
    "tanh.approx.f32": [(TINY, 2.0**-6), (2.0**-6, 0.5), (0.5, 2), (2, HUGE), (-TINY, -HUGE)],
}
INSTRUCTIONS = (*RANGES, "ex2.approx.f32", "lg2.approx.f32", "rcp.approx.f32")
EDGES = (
    0.0,
    -0.0,
    np.inf,
    -np.inf,
    np.nan,
    2.0**-127,
    1,
    -1,
    2,
    128,
    -126,
    -127,
    -149,
    -1e30,
    HUGE,
)


def kernels(instruction: str) -> str:
    name = instruction.replace(".", "_")
    return f"""
__device__ float {name}(float x) {{
  asm("{instruction} %0, %0;" : "+f"(x));
  return x;
}}
KERNEL apply_{name}(float *values) {{ values[threadIdx.x] = {name}(values[threadIdx.x]); }}

// Each thread keeps its largest absolute and relative error, and the inputs that gave them.
KERNEL sweep_{name}(u32 first, u32 last, double *errors, u32 *inputs) {{
  u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (u64 bits = first + thread; bits <= last; bits += gridDim.x * blockDim.x) {{
    double x = __uint_as_float(bits), exact = {EXACT[instruction.split(".")[0]]};
    double absolute = fabs({name}(x) - exact);
    double error[2] = {{absolute, absolute ? absolute / fabs(exact) : 0}};
    for (int i = 0; i < 2; ++i)
      if (isnan(error[i]) || error[i] > errors[2 * thread + i]) {{
        errors[2 * thread + i] = error[i];
        inputs[2 * thread + i] = bits;
      }}
  }}
}}"""


def source() -> str:
    return "".join(map(kernels, INSTRUCTIONS))


def bits_of(*values: float) -> list[int]:
    return [int(bits) for bits in np.array(values, np.float32).view(np.uint32)]


def apply(gpu: Gpu, name: str, inputs: list[int]) -> list[int]:
    values = np.array(inputs, np.uint32)
    gpu.launch(f"apply_{name}", 1, len(values), values)
    return [int(bits) for bits in values]


def sweep(gpu: Gpu, name: str, first: float, last: float) -> Case:
    errors = np.full((BLOCKS * THREADS, 2), -1.0)
    inputs = np.zeros(errors.shape, np.uint32)
    gpu.launch(f"sweep_{name}", BLOCKS, THREADS, *bits_of(first, last), errors, inputs)
    case: Case = {"from": first, "to": last}
    for i, measure in enumerate(("absolute", "relative")):
        thread = errors[:, i].argmax()
        worst = int(inputs[thread, i])
        [output] = apply(gpu, name, [worst])
        case[measure] = {"error": float(errors[thread, i]), "input": worst, "output": output}
    return case


def record(gpu: Gpu) -> Iterator[Case]:
    edges = bits_of(*EDGES)
    for instruction in INSTRUCTIONS:
        name = instruction.replace(".", "_")
        label: Case = {"instruction": instruction}
        yield label | {"kind": "edges", "input": edges, "output": apply(gpu, name, edges)}
        for first, last in RANGES.get(instruction, []):
            yield label | {"kind": "sweep"} | sweep(gpu, name, first, last)
