"""attn's C API on NumPy arrays. Unlike attn-run it takes views, and starts no process."""

import ctypes
import functools
import itertools
import shutil
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

# In the order of attn/c.h.
TYPES = [np.float32, bfloat16, np.float16, np.float64, np.bool_]
TYPES += [np.int8, np.uint8, np.int32, np.int64]
TARGETS = ["cpu", "reference", "cuda", "cuda-sim"]
MAX_RANK = 12


class CallError(Exception):
    pass


class CTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("device", c_int32),
    )


class COptions(ctypes.Structure):
    _fields_ = (
        ("target", c_int32),
        ("threads", c_int32),
        ("cpu", c_char_p),
        ("gpu", c_char_p),
        ("reserved", c_int64 * 4),
    )


class CResources(ctypes.Structure):
    _fields_ = (("workspace", c_void_p), ("workspace_bytes", c_int64), ("unused", c_int64 * 6))


@functools.cache
def library():
    """The one that was built with the attn-run on the path."""
    loaded = ctypes.CDLL(Path(shutil.which("attn-run")).parents[1] / "lib" / "libattn.so")
    for function in (loaded.attn_compile, loaded.attn_gradient):
        function.restype = c_void_p
    for function in (loaded.attn_last_error, loaded.attn_input_name, loaded.attn_result_name):
        function.restype = c_char_p
    return loaded


def check(has_failed):
    if has_failed:
        raise CallError(library().attn_last_error().decode())


class Kernel:
    """With `wrt`, it is the gradient for the inputs named there, or with () for all."""

    def __init__(self, spec, target="cpu", *, wrt=None, threads=0, cpu="", gpu=""):
        self.is_simulated = target == "cuda-sim"
        options = COptions(TARGETS.index(target), threads, cpu.encode(), gpu.encode())
        self.handle = c_void_p(library().attn_compile(spec.encode(), byref(options)))
        check(not self.handle)
        if wrt is not None:
            forward, names = self.handle, (c_char_p * len(wrt))(*map(str.encode, wrt))
            self.handle = c_void_p(library().attn_gradient(forward, names, c_size_t(len(wrt))))
            library().attn_free(forward)
            check(not self.handle)
        self.input_names = self.list_names(library().attn_input_name)
        self.result_names = self.list_names(library().attn_result_name)

    def __del__(self):
        library().attn_free(self.handle)

    def list_names(self, name_at):
        names = (name_at(self.handle, c_size_t(place)) for place in itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def convert(self, arrays, names):
        def convert_one(name):
            x = arrays[name]
            dims = c_int64 * x.ndim
            strides = dims(*(stride // x.itemsize for stride in x.strides))
            # The simulator takes the host's memory for the GPU's, so its kernels see the strides.
            place = self.is_simulated and (x.ndim > 0 or name in self.result_names)
            kind = TYPES.index(x.dtype)
            return CTensor(x.ctypes.data, kind, x.ndim, dims(*x.shape), strides, place)

        return (CTensor * len(names))(*map(convert_one, names)), c_size_t(len(names))

    def allocate_results(self, inputs):
        given, results = self.convert(inputs, self.input_names), {}
        for place, name in enumerate(self.result_names):
            kind, rank, shape = c_int32(), c_int32(), (c_int64 * MAX_RANK)()
            found = byref(kind), byref(rank), shape
            check(library().attn_describe_result(self.handle, *given, c_size_t(place), *found))
            # What a kernel fails to write must not pass for zeros.
            results[name] = np.full(shape[: rank.value], 77, TYPES[kind.value])
        return results

    def run(self, inputs, results, make_workspace=None):
        """`make_workspace` takes a number of bytes, and gives an array of so many."""
        arguments = self.handle, *self.convert(inputs, self.input_names)
        arguments += self.convert(results, self.result_names)
        resources, size = CResources(), c_int64()
        if make_workspace:
            check(library().attn_measure_workspace(*arguments, None, byref(size)))
            workspace = make_workspace(size.value)
            resources = CResources(workspace.ctypes.data, size)
        check(library().attn_run(*arguments, byref(resources)))
        if self.is_simulated:
            check(library().attn_wait(self.handle, None))
        return results

    def __call__(self, inputs):
        return self.run(inputs, self.allocate_results(inputs))
