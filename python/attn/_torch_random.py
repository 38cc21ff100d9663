"""Dropout's seeds, which the backward pass must find as the forward pass did."""

import sys
from typing import Any

import torch
from torch import Tensor

from attn import _torch_sharding, _torch_subclasses


def draw_seed(query: Tensor) -> Tensor:
    """A seed from PyTorch's generator, which is the same on all ranks that share `query`."""
    # Naming the generator keeps Inductor from merging this draw with those of other ops.
    seed = torch.randint(1 << 62, (), device=query.device, generator=None)
    if _torch_subclasses.is_distributed(query):
        return _torch_sharding.agree(seed, query.device_mesh)
    return seed


def replay_seeds(op: Any) -> None:
    """Marks the random draws behind the integers of the call of `op` that was just traced.

    To meet an `activation_memory_budget`, torch.compile may repeat any op in the backward pass,
    and a repeated draw gives another seed. Only for the draws that are marked as a checkpoint's
    does it restore the generator first.
    """
    # These are slow to import, and only a traced call needs them.
    from torch.fx.experimental.proxy_tensor import get_proxy_mode
    from torch.utils.checkpoint import CheckpointPolicy

    mode = get_proxy_mode()
    if mode is None:
        return
    calls = mode.tracer.graph.find_nodes(op="call_function", target=op)
    pending = [call for call in calls[-1:] if _may_be_repeated(call)]
    seen = set()
    while pending:
        for node in pending.pop().all_input_nodes:
            if node in seen or not _holds_integers(node):
                continue
            seen.add(node)
            pending.append(node)
            if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
                node.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)
                # What feeds a later checkpoint would be marked as saved instead.
                node.meta.setdefault("ac_graph_id", sys.maxsize)


def _may_be_repeated(node: torch.fx.Node) -> bool:
    """Whether the graph has a backward pass, and the whole or this region has a budget."""
    from torch._functorch import config

    has_budget = (
        config.activation_memory_budget < 1
        or config.aggressive_recomputation
        or any("memory_budget" in str(key) for key in (*node.meta, *node.meta.get("custom", ())))
    )
    inputs = node.graph.find_nodes(op="placeholder")
    return has_budget and any(each.name.startswith("tangents") for each in inputs)


def _holds_integers(node: torch.fx.Node) -> bool:
    value = node.meta.get("val")
    values = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(x, Tensor) and x.dtype in (torch.int32, torch.int64) for x in values)
