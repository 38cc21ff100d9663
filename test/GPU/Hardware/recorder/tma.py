"""Where tiled TMA copies put each element, what fills the edges, and the bytes a load reports."""

import ctypes
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from .device import Array, Gpu, bindings, placeholders
from .encoding import Case, pack

WINDOW_BYTES = 2560
EXPECTED_BYTES = 8192
SWIZZLES = (0, 32, 64, 128)
# The CUtensorMapDataType of each element type, and an unsigned type of its size.
TYPES = {"f16": (6, np.uint16), "f32": (7, np.uint32), "bf16": (9, np.uint16)}


@dataclass(frozen=True)
class Copy:
    """Axes are listed innermost first, and strides are in elements."""

    box: tuple[int, ...]
    swizzle: int
    origin: tuple[int, ...] = (8, 3)
    sizes: tuple[int, ...] = (100, 24)
    strides: tuple[int, ...] = (1, 104)
    type: str = "bf16"
    shared_offset: int = 0
    nan_fill: bool = False


def list_loads() -> Iterator[Copy]:
    for swizzle in SWIZZLES:
        inside = Copy((swizzle // 2 or 24, 16), swizzle)
        yield inside
        yield replace(inside, shared_offset=384)
        yield replace(inside, origin=(88, 19))
        yield replace(inside, type="f32", box=(swizzle // 4 or 12, 10))
        if swizzle:
            yield replace(inside, box=(swizzle // 4, 16))
    wide = Copy((64, 8), 128)
    yield replace(wide, origin=(-8, -2))
    yield replace(wide, origin=(0, 24))
    for element in TYPES:
        yield Copy((8, 4), 0, origin=(96, 22), type=element, nan_fill=True)
    yield Copy((64, 5, 2, 1), 128, (0, 3, 1, 1), (64, 7, 3, 2), (1, 192, 64, 1344))


def list_stores() -> Iterator[Copy]:
    for swizzle in SWIZZLES:
        # The box overhangs both axes; the rows end inside a 16-byte chunk, then at its end.
        width = swizzle // 2 or 24
        for size in (width - 7, width):
            yield Copy((width, 12), swizzle, (8, 1), (size, 10), (1, width + 8))
    yield Copy((16, 4), 0, (0, 0), (5, 3), (1, 20), "f32")


def kernels(rank: int) -> str:
    tile = f"[%1, {placeholders(3, rank)}]"
    operands = (
        f'"r"(address_of(shared) + offset), "l"(map), "r"(barrier), {bindings("r", "origin", rank)}'
    )
    start = f"""(const void *map, const int *origin, u32 offset, u8 *window, u32 *reported) {{
  u8 *shared = shared_memory<u8>();
  u32 barrier = address_of(shared) + 16384;
  block_copy(shared, window, {WINDOW_BYTES});"""
    return f"""
KERNEL load_{rank}{start}
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;"
               "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], {EXPECTED_BYTES};"
               :: "r"(barrier) : "memory");
  asm volatile("cp.async.bulk.tensor.{rank}d.shared::cluster.global.tile"
               ".mbarrier::complete_tx::bytes [%0], {tile}, [%2];" :: {operands} : "memory");
  pause();
  // The barrier expects too much. Make up the difference byte by byte to learn the copy's share.
  for (*reported = {EXPECTED_BYTES}; *reported && !test_parity(barrier, 0); --*reported)
    asm volatile("mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%0], 1;"
                 :: "r"(barrier) : "memory");
  block_copy(window, shared, {WINDOW_BYTES});
}}
KERNEL store_{rank}{start}
  asm volatile("cp.async.bulk.tensor.{rank}d.global.shared::cta.tile.bulk_group {tile}, [%0];"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" :: {operands} : "memory");
}}"""


def source() -> str:
    return kernels(2) + kernels(4)


def encode_tensor_map(copy: Copy, tensor: Any) -> Array:
    storage = np.zeros(256, np.uint8)
    tensor_map = storage[-storage.ctypes.data % 128 :][:128]
    rank = len(copy.box)
    wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    no_interleave = no_l2_promotion = 0
    status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
        ctypes.c_void_p(tensor_map.ctypes.data),
        TYPES[copy.type][0],
        rank,
        ctypes.c_void_p(tensor.data.ptr),
        wide(*copy.sizes),
        wide(*(stride * tensor.itemsize for stride in copy.strides[1:])),
        narrow(*copy.box),
        narrow(*[1] * rank),
        no_interleave,
        SWIZZLES.index(copy.swizzle),
        no_l2_promotion,
        int(copy.nan_fill),
    )
    if status:
        raise RuntimeError(f"the driver refused {copy} with error {status}")
    return tensor_map


def observe(gpu: Gpu, direction: str, copy: Copy) -> Case:
    """Numbers the source's elements from 1, and sets every bit of the destination beforehand."""
    unsigned = np.dtype(TYPES[copy.type][1])
    ones = 256**unsigned.itemsize - 1
    window = np.full(WINDOW_BYTES // unsigned.itemsize, ones, unsigned)
    host = np.full((copy.sizes[-1] + 1) * copy.strides[-1], ones, unsigned)
    numbered = host if direction == "load" else window
    numbered[:] = np.arange(1, len(numbered) + 1)
    tensor, reported = gpu.cupy.asarray(host), np.zeros(1, np.uint32)
    place = (encode_tensor_map(copy, tensor), np.array(copy.origin, np.int32), copy.shared_offset)
    gpu.launch(f"{direction}_{len(copy.box)}", 1, 1, *place, window, reported)
    case: Case = {"direction": direction, **asdict(copy)}
    if direction == "load":
        case["transaction_bytes"] = int(reported[0])
    destination = window if direction == "load" else tensor.get()
    values = np.where(destination == ones, -1, destination.astype(np.int64))
    return case | {"destination": pack(values.reshape(-1, 16 // unsigned.itemsize))}


def record(gpu: Gpu) -> Iterator[Case]:
    yield from (observe(gpu, "load", copy) for copy in list_loads())
    yield from (observe(gpu, "store", copy) for copy in list_stores())
