"""Each attention op of ONNX Runtime, on bound buffers. It has none for bf16."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import onnxruntime
from onnx import TensorProto, helper

from cases import ints
from peers.core import Core
from peers.forms import Bound, Kernel, offer
from tensors import Array, aligned, allocate

VERSION = onnxruntime.__version__
CONTRIB = "com.microsoft"


def start_threads() -> None:
    """One pool serves all sessions, or an idle one's would spin. It is pinned, as OpenMP's are."""
    cores = sorted(os.sched_getaffinity(0))[: int(os.environ["OMP_NUM_THREADS"])]
    before = set(os.listdir("/proc/self/task"))
    onnxruntime.set_global_thread_pool_sizes(len(cores), 1)
    pool = map(int, set(os.listdir("/proc/self/task")) - before)
    for thread, core in zip([0, *pool], cores, strict=True):
        os.sched_setaffinity(thread, [core])


start_threads()


def start_session(
    op: str, operands: Sequence[Array | None], results: Sequence[Array], **attributes: float
) -> Callable[[], object]:
    names = ["" if operand is None else f"operand{i}" for i, operand in enumerate(operands)]
    feeds = {name: x for name, x in zip(names, operands, strict=True) if x is not None}
    fetches = {f"result{i}": x for i, x in enumerate(results)}
    types = {name: helper.np_dtype_to_tensor_dtype(x.dtype) for name, x in feeds.items()}
    domain = "" if op == "Attention" else CONTRIB
    graph = helper.make_graph(
        [helper.make_node(op, names, list(fetches), domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info(name, types[name], x.shape) for name, x in feeds.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in fetches],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    options = onnxruntime.SessionOptions()
    options.use_per_session_threads, options.log_severity_level = False, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    for name, x in feeds.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(x))
    for name, x in fetches.items():
        binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(x))
    # The default holds the arrays, as the binding does not.
    return lambda arrays=(feeds, fetches): session.run_with_iobinding(binding)  # type: ignore[misc]


def by_token(x: Array) -> Array:
    return aligned(x.swapaxes(1, 2)).reshape(x.shape[0], x.shape[2], -1)


def read_by_token(out: Array, core: Core, _: object) -> Array:
    return out.reshape(core.q.swapaxes(1, 2).shape).swapaxes(1, 2)


def standard(core: Core) -> Bound:
    out, bias = allocate(core.q.shape, core.q.dtype), core.bias
    operands = [*core.by_head(), None if bias is None else aligned(bias)]
    call = start_session("Attention", operands, [out], is_causal=core.causal, softcap=core.cap)
    return Bound(call, lambda _: out)


def multi_head(core: Core) -> Bound:
    _, heads, _, queries, keys, _ = core.sizes
    q, bias = by_token(core.q), None if core.bias is None else aligned(core.bias)
    # It reads a cache in place only if the heads come first.
    cache = map(aligned if queries < keys else by_token, (core.k, core.v))
    operands, out = [q, *cache, None, None, bias], allocate(q.shape, q.dtype)
    attributes = {"num_heads": heads, "unidirectional": core.causal}
    call = start_session("MultiHeadAttention", operands, [out], **attributes)
    return Bound(call, partial(read_by_token, out, core))


def grouped_query(core: Core) -> Bound:
    """The cache is both operand and result, so a call writes only its own queries' keys."""
    batch, heads, groups, queries, keys, _ = core.sizes
    new = [by_token(x[:, :, -queries:]) for x in (core.q, core.k, core.v)]
    cache = [aligned(x.copy()) for x in (core.k, core.v)]
    out = allocate(new[0].shape, core.q.dtype)
    call = start_session(
        "GroupQueryAttention",
        [*new, *cache, ints([keys - 1] * batch), ints([keys])],
        [out, *cache],
        num_heads=heads,
        kv_num_heads=groups,
        causal="bidirectional" not in core.needs,
        softcap=core.cap,
        local_window_size=core.width or -1,
    )
    return Bound(call, partial(read_by_token, out, core))


def suits_grouped_query(core: Core) -> bool:
    """It continues a prompt by several tokens for one sequence only."""
    batch, _, _, queries, keys, _ = core.sizes
    return batch == 1 or queries in (1, keys)


PLAIN = "f32 causal bidirectional more_queries bias"
KERNELS = [
    Kernel("Attention", f"{PLAIN} grouped cap", standard, stores_scores=True),
    Kernel("MultiHeadAttention", PLAIN, multi_head),
    Kernel(
        "GroupQueryAttention",
        "f32 causal bidirectional past grouped window cap",
        grouped_query,
        suits=suits_grouped_query,
    ),
]

attention = partial(offer, KERNELS)
