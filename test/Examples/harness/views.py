"""Lays arrays out in memory as callers might, and shows accesses outside them."""

import ctypes
import mmap

import numpy as np

# Gaps hold NaN, or -1.
FILLER = 0xFF
PROT_NONE = 0
libc = ctypes.CDLL(None)


def guarded_bytes(size, at_end):
    """Memory that ends, or else starts, at a page which cannot be touched."""
    page = mmap.PAGESIZE
    usable = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    memory[page : page + usable] = FILLER
    for start in (0, page + usable):
        libc.mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, PROT_NONE)
    start = page + (usable - size) * at_end
    return memory[start : start + size]


def make_workspace(size):
    return guarded_bytes(size + -size % 256, at_end=True)


def choose_strides(x, random):
    """In elements. An axis along which `x` has a stride of 0 keeps it."""
    order, strides, step = list(range(x.ndim)), [0] * x.ndim, 1
    if random.random() < 0.25:
        random.shuffle(order)
    is_sliced, is_reversed = random.random() < 0.25, random.random() < 0.2
    if is_sliced and random.random() < 0.3:
        step = 2
    for axis in reversed(order):
        if x.strides[axis] != 0:
            strides[axis] = -step if is_reversed and random.random() < 0.5 else step
            step *= max(x.shape[axis], 1) + is_sliced * random.choice([0, 1, 3, 8])
    return strides


class View:
    """`array` is a copy of `x`: row-major, or with `random` transposed, sliced or reversed."""

    def __init__(self, x, random=None, may_misalign=False):
        strides = x.strides if 0 in x.strides else x.copy().strides
        at_end, slack = True, 0
        if random:
            strides = [stride * x.itemsize for stride in choose_strides(x, random)]
            at_end = random.random() < 0.7
            slack = random.choice([0, 0, 0, 0, x.itemsize, 1 if may_misalign else 0])
        reaches = [stride * max(size - 1, 0) for stride, size in zip(strides, x.shape, strict=True)]
        self.memory = guarded_bytes(sum(map(abs, reaches)) + x.itemsize + 2 * slack, at_end)
        offset = slack - sum(reach for reach in reaches if reach < 0)
        self.array = np.ndarray(x.shape, x.dtype, self.memory, offset, strides)
        self.array[...] = x
        self.original, self.before = self.array.copy(), self.memory.copy()

    def is_untouched(self):
        return np.array_equal(self.memory, self.before)

    def take(self):
        """The elements. It puts the old ones back, so that only a stray write still shows."""
        written = self.array.copy()
        self.array[...] = self.original
        return written
