"""AMD's PACE: its paged attention, its slab cache, its prefill kernel and its oneDNN ops."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import distribution

import numpy as np
import torch

from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.ragged import has_page_size, pack, starts
from peers.torch_arrays import to_numpy, to_torch
from tensors import aligned

PACKAGE = distribution("amd-pace")
VERSION = PACKAGE.version

# Importing the package would load a whole server.
torch.ops.load_library(str(PACKAGE.locate_file("pace/lib/libpace_cpp.so")))
ops = torch.ops.pace

PAGED_HEAD_SIZES = (32, 64, 80, 96, 112, 128, 192, 256)


def paged(page_size: int, cores: Sequence[Core]) -> Bound:
    first, batch = cores[0], pack(cores, page_size)
    _, heads, groups, _, _, size = first.sizes
    q, k, v = map(to_torch, batch[:3])
    table = np.zeros((len(batch.pages), max(map(len, batch.pages))), np.int32)
    slots = []
    for row, pages, keys in zip(table, batch.pages, batch.keys, strict=True):
        row[: len(pages)] = pages
        slots.append((pages[:, None] * page_size + np.arange(page_size)).ravel()[:keys])
    isa = ops.get_optimal_attention_isa(q.dtype, page_size, size)
    pools = torch.zeros(2, batch.page_count, groups, page_size, size, dtype=q.dtype)
    ops.paged_attention_reshape_and_cache(k, v, *pools, to_torch(np.concatenate(slots)), isa)

    offsets, lengths = to_torch(starts(batch.queries)), to_torch(batch.keys)
    schedule = ops.get_paged_attention_scheduler_metadata(
        *(len(lengths), heads, groups, size, lengths, q.dtype, offsets),
        *(True, first.width or -1, isa, True),
    )
    out = torch.empty_like(q)
    slopes = None if first.slopes is None else to_torch(first.slopes).float()
    call = partial(
        ops.paged_attention_with_kv_cache,
        *(q, *pools, out, offsets, lengths, first.scale, True, slopes),
        *(first.width - 1, 0, to_torch(table), first.cap, schedule, None),
    )
    return Bound(call, lambda _: to_numpy(out))


def slab(page_size: int, core: Core) -> Bound:
    batch, _, groups, _, keys, size = core.sizes
    q, k, v = map(to_torch, core.by_token())
    page_count = batch * -(-keys // page_size)
    pool, sequences = torch.classes.pace.SlabPool(page_count, groups, size, page_size), range(batch)
    if core.pages is not None:
        # The pool hands out pages in the order in which they came back to it.
        for holder in range(batch, batch + page_count):
            pool.create_sequence(holder, page_size)
            pool.reserve_blocks(holder, 1)
        for page in core.pages.flat:
            pool.remove_sequence(batch + int(page))
    for sequence in sequences:
        pool.create_sequence(sequence, keys)
    pool.cache_update([*sequences], k, v, [])
    no_sinks = torch.empty(0)
    call = partial(pool.attention, [*sequences], q, [], [], core.scale, core.width, no_sinks)
    return Bound(call, lambda out: to_numpy(out).swapaxes(1, 2))


def prefill(core: Core) -> Bound:
    return Bound(partial(ops.prefill_attention, *map(to_torch, core.by_head()), [], []), to_numpy)


def multi_head(core: Core) -> Bound:
    bias = None if core.bias is None else to_torch(aligned(core.bias))
    call = partial(ops.multi_head_attention, *map(to_torch, core.by_head()), bias, None)
    return Bound(call, to_numpy)


def suits_paged(page_size: int, core: Core) -> bool:
    return has_page_size(page_size, core) and core.q.shape[3] in PAGED_HEAD_SIZES


def fills_tiles(core: Core) -> bool:
    """With other head sizes, such as 40, the bf16 kernels can corrupt the heap."""
    return core.sizes[-1] % 32 == 0


def suits_slab(page_size: int, core: Core) -> bool:
    return has_page_size(page_size, core) and fills_tiles(core)


def suits_prefill(core: Core) -> bool:
    return core.causal and fills_tiles(core)


SERVING = "bf16 causal past grouped window pages"
KERNELS = [
    *(
        Kernel(
            f"paged attention, pages of {size}",
            f"{SERVING} f32 f16 cap slopes ragged",
            partial(paged, size),
            suits=partial(suits_paged, size),
        )
        for size in (32, 128)
    ),
    *(
        Kernel(
            f"slab cache, pages of {size}",
            SERVING,
            partial(slab, size),
            suits=partial(suits_slab, size),
        )
        for size in (32, 64, 128, 256)
    ),
    Kernel("prefill", "bf16 causal grouped", prefill, suits=suits_prefill),
    Kernel(
        "multi-head", "f32 bf16 bidirectional more_queries bias", multi_head, stores_scores=True
    ),
]

attention = partial(offer, KERNELS)
