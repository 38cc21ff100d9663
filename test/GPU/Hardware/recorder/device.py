"""Assembles probe kernels and launches them on NumPy arrays."""

import datetime
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SHARED_BYTES = 40 * 1024

PRELUDE = f"""
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ void

__device__ u32 address_of(const void *shared) {{ return __cvta_generic_to_shared(shared); }}

// {SHARED_BYTES} bytes, aligned to the period of the widest swizzle.
template <typename T> __device__ T *shared_memory() {{
  extern __shared__ u8 dynamic[];
  return (T *)(dynamic + (-address_of(dynamic) & 1023));
}}

template <typename T> __device__ void block_copy(T *to, const T *from, u32 count) {{
  __syncthreads();
  for (u32 i = threadIdx.x; i < count; i += blockDim.x)
    to[i] = from[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}}

// Outlasts an asynchronous copy without touching the barrier under test.
__device__ void pause() {{
  for (long long start = clock64(); clock64() - start < 4000000;)
    __nanosleep(1000);
}}

__device__ u32 test_parity(u32 barrier, u32 parity) {{
  u32 done;
  asm volatile("{{.reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2;"
               "selp.u32 %0, 1, 0, p;}}" : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  return done;
}}
"""


def placeholders(first: int, count: int) -> str:
    """Spells a PTX vector of consecutive inline-assembly operands."""
    return "{" + ", ".join(f"%{first + i}" for i in range(count)) + "}"


def bindings(constraint: str, array: str, count: int) -> str:
    """Binds the elements of a C array as inline-assembly operands."""
    return ", ".join(f'"{constraint}"({array}[{i}])' for i in range(count))


def assemble(source: str, directory: Path) -> Path:
    text, cubin = directory / "probe.cu", directory / "probe.cubin"
    text.write_text(PRELUDE + source)
    target = "-gencode=arch=compute_90a,code=sm_90a"
    subprocess.run(["nvcc", "-cubin", target, "-o", cubin, text], check=True)
    return cubin


class Gpu:
    """The first CUDA device, with one module of kernels loaded."""

    def __init__(self, cubin: Path) -> None:
        import cupy  # Imported late so that assembling works without it.

        self.cupy = cupy
        self.module = cupy.RawModule(path=str(cubin))

    def launch(self, kernel: str, blocks: int, threads: int, *args: Any) -> None:
        """Passes ints as u32. NumPy arrays are copied to the device, and back afterwards."""
        passed: list[Any] = [np.uint32(arg) if isinstance(arg, int) else arg for arg in args]
        arrays = {i: arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
        for i, array in arrays.items():
            passed[i] = self.cupy.asarray(array, order="C")
        function = self.module.get_function(kernel)
        function((blocks,), (threads,), tuple(passed), shared_mem=SHARED_BYTES + 1024)
        self.cupy.cuda.runtime.deviceSynchronize()
        for i, array in arrays.items():
            array[...] = passed[i].get()

    def describe(self) -> dict[str, str]:
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        card, driver = subprocess.check_output(query, text=True).splitlines()[0].split(", ")
        version = subprocess.check_output(["nvcc", "--version"], text=True)
        return {
            "card": card,
            "driver": driver,
            "nvcc": version.split(", V")[1].split()[0],
            "date": datetime.date.today().isoformat(),
        }
