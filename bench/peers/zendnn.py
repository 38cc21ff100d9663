"""AMD's zentorch, which calls ZenDNN."""

from functools import partial
from importlib.metadata import version

import torch
import zentorch  # noqa: F401 (it registers the ops)

from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.torch_arrays import to_numpy, to_torch
from tensors import aligned

VERSION = version("zentorch")


def sdpa(core: Core) -> Bound:
    q, k, v = map(to_torch, core.by_head())
    bias = None if core.bias is None else to_torch(aligned(core.bias))
    call = partial(torch.ops.zentorch.zentorch_sdpa, q, k, v, 0.0, core.causal, attn_mask=bias)
    return Bound(call, lambda results: to_numpy(results[0]))


attention = partial(
    offer, [Kernel("sdpa", "f32 bf16 causal bidirectional more_queries grouped bias", sdpa)]
)
