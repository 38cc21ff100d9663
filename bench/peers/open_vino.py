"""OpenVINO's ScaledDotProductAttention and PagedAttention, on buffers that it does not copy."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import openvino as ov
from openvino import opset13
from openvino.op import _PagedAttentionExtension

from cases import ints
from peers.core import Core
from peers.forms import Bound, Kernel, offer
from peers.ragged import Ragged, has_page_size, pack, starts
from tensors import BF16, Array, aligned, allocate

VERSION = ov.__version__.partition("-")[0]
PAGE_SIZE = 32  # It has no other.
RUNTIME = ov.Core()


def share(array: Array) -> ov.Tensor:
    if array.dtype == BF16:
        return ov.Tensor(array.view(np.float16), array.shape, ov.Type.bf16)
    return ov.Tensor(array, shared_memory=True)


def compile_node(node: ov.Node, parameters: list[ov.Node], core: Core) -> ov.CompiledModel:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": int(os.environ["OMP_NUM_THREADS"]),
        "ENABLE_CPU_PINNING": True,
        # By default it would compute in bf16, and keep the cache in 8 bits.
        "INFERENCE_PRECISION_HINT": core.float_type,
        "KV_CACHE_PRECISION": core.float_type,
    }
    return RUNTIME.compile_model(ov.Model([node.output(0)], parameters), "CPU", settings)


def bind(model: ov.CompiledModel, inputs: Sequence[object], out: Array) -> Callable[[], object]:
    request = model.create_infer_request()
    for index, x in enumerate(inputs):
        request.set_input_tensor(index, share(x) if isinstance(x, np.ndarray) else x)
    request.set_output_tensor(0, share(out))
    # The default holds the arrays, as the request does not.
    return lambda arrays=(inputs, out): request.infer(share_outputs=True)  # type: ignore[misc]


def sdpa(is_dynamic: bool, core: Core) -> Bound:
    """It picks other kernels when the lengths are left open."""
    arrays = core.by_head() + ([] if core.bias is None else [aligned(core.bias)])
    shapes = [list(x.shape) for x in arrays]
    for shape in shapes[: 3 * is_dynamic]:
        shape[0] = shape[2] = -1
    types = [share(x).element_type for x in arrays]
    parameters = [*map(opset13.parameter, shapes, types)]
    node = opset13.scaled_dot_product_attention(*parameters, causal=core.causal)
    out = allocate(core.q.shape, core.q.dtype)
    return Bound(bind(compile_node(node, parameters, core), arrays, out), lambda _: out)


def compile_paged(core: Core, heads: int, most_keys: int) -> ov.CompiledModel:
    _, _, groups, _, _, size = core.sizes
    float_type = getattr(ov.Type, core.float_type)
    parameters = [opset13.parameter([-1, n * size], float_type) for n in (heads, groups, groups)]
    for name in ("key_cache.0", "value_cache.0"):
        parameters.append(opset13.parameter([-1] * 4, ov.Type.dynamic, name=name))
    parameters += [opset13.parameter([-1], np.int32) for _ in range(4)]
    no_ints, no_floats = ints([]), np.empty(0, np.float32)
    slopes = no_floats if core.slopes is None else core.slopes[:heads].astype(np.float32)
    settings = [np.float32(core.scale), np.int32(core.width), slopes, np.int32(most_keys)]
    # Scores, rotation, sparse attention, sinks, eviction and trees of tokens are all off.
    unused = [*[no_ints] * 3, no_floats, no_floats, np.int32(64), np.int32(8), no_floats]
    unused += [np.int32(0), *[no_ints] * 4, np.empty(0, np.uint8), no_ints]
    operands = [*parameters, *map(opset13.constant, settings + unused)]
    node = _PagedAttentionExtension([operand.output(0) for operand in operands])
    for letter in "kv":
        node.get_rt_info()[f"num_{letter}_heads"] = groups
        node.get_rt_info()[f"{letter}_head_size"] = size
    return compile_node(node, parameters, core)


def paged(cores: Sequence[Core]) -> Bound:
    """A call also writes the keys and values of its own queries into the cache."""
    first, batch = cores[0], pack(cores, PAGE_SIZE)
    _, heads, groups, _, _, _ = first.sizes
    model = compile_paged(first, heads, batch.keys.max())
    pools = []
    for port in model.inputs[3:5]:
        page = [axis.get_length() for axis in list(port.partial_shape)[1:]]
        pools.append(ov.Tensor(port.element_type, [batch.page_count, *page]))

    def bind_step(model: ov.CompiledModel, step: Ragged) -> Bound:
        tokens = [aligned(x.reshape(len(x), -1)) for x in step[:3]]
        used = [x[: -(-n // PAGE_SIZE)] for x, n in zip(step.pages, step.keys, strict=True)]
        lengths = [step.keys - step.queries, starts(step.queries)]
        table = [np.concatenate(used), starts([*map(len, used)])]
        out = allocate(tokens[0].shape, first.q.dtype)
        return Bound(bind(model, [*tokens, *pools, *lengths, *table], out), lambda _: out)

    past = batch.keys - batch.queries
    is_new = np.concatenate([np.arange(n) >= old for n, old in zip(batch.keys, past, strict=True)])
    if past.any():
        # Only a call can fill the cache. One with few heads is quickest.
        k, v = batch.k[~is_new], batch.v[~is_new]
        pages = [pages for pages, old in zip(batch.pages, past, strict=True) if old]
        prompt = Ragged(k, k, v, past[past > 0], past[past > 0], pages)
        bind_step(compile_paged(first, groups, past.max()), prompt).call()
    return bind_step(model, batch._replace(k=batch.k[is_new], v=batch.v[is_new]))


def has_one_type(core: Core) -> bool:
    return core.bias is None or core.bias.dtype == core.q.dtype


SDPA = "f32 bf16 causal bidirectional more_queries bias"
KERNELS = [
    Kernel("SDPA, fixed shapes", SDPA, partial(sdpa, False), suits=has_one_type),
    Kernel("SDPA, open shapes", SDPA, partial(sdpa, True), suits=has_one_type),
    Kernel(
        "paged attention",
        "f32 bf16 causal past grouped window slopes pages ragged",
        paged,
        suits=partial(has_page_size, PAGE_SIZE),
    ),
]

attention = partial(offer, KERNELS)
