"""Each attention op of ONNX Runtime that can run a case. Changing layout is not timed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import masks
from contender import Contender
from tensors import Array, Tensors

CONTRIB = "com.microsoft"

# Its threads are pinned, as OpenMP's are for the others. The first is the caller's.
CORES = sorted(os.sched_getaffinity(0))[: int(os.environ["OMP_NUM_THREADS"])]
os.sched_setaffinity(0, CORES[:1])


def start_session(
    op: str, operands: Sequence[Array | None], attributes: Mapping[str, float]
) -> Callable[[], Array]:
    domain = "" if op == "Attention" else CONTRIB
    results = ["out", *["present_key", "present_value"] * (op == "GroupQueryAttention")]
    names = ["" if operand is None else f"operand{i}" for i, operand in enumerate(operands)]
    feeds = {name: x for name, x in zip(names, operands, strict=True) if x is not None}
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(CORES)
    affinities = ";".join(str(core + 1) for core in CORES[1:])
    options.add_session_config_entry("session.intra_op_thread_affinities", affinities)
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(["out"], feeds)[0]


def tokens_first(x: Array) -> Array:
    return np.ascontiguousarray(x.swapaxes(1, 2)).reshape(x.shape[0], x.shape[2], -1)


def attention(example: str, inputs: Tensors) -> Iterator[Contender]:
    q, (k, v, bias) = inputs["q"], masks.trim(example, inputs)
    batch, heads, queries, size = q.shape
    _, groups, keys, _ = k.shape
    softcap, is_causal = float(inputs.get("cap", 0.0)), masks.is_square_causal(example, inputs)
    if bias is not None:
        bias = np.ascontiguousarray(np.broadcast_to(bias, (*bias.shape[:2], queries, keys)))
    by_head, by_token = [*map(np.ascontiguousarray, (q, k, v))], [*map(tokens_first, (q, k, v))]

    def run(op: str, operands: Sequence[Array | None], **attributes: float) -> Contender:
        def convert(out: Array) -> Tensors:
            if out.ndim == 3:
                out = out.reshape(batch, queries, heads, size).swapaxes(1, 2)
            return {"out": out}

        return Contender(start_session(op, operands, attributes), convert)

    yield run("Attention", [*by_head, bias], is_causal=is_causal, softcap=softcap)
    if heads == groups and not softcap:
        # It reads a cache in place only if the heads come first.
        cache = by_head if queries < keys else by_token
        operands = [by_token[0], *cache[1:], None, None, bias]
        yield run("MultiHeadAttention", operands, num_heads=heads, unidirectional=is_causal)
    if is_causal or (example == "window" and masks.count_past_keys(inputs) == 0):
        lengths = [np.full(batch, keys - 1, np.int32), np.array([keys], np.int32)]
        yield run(
            "GroupQueryAttention",
            [*by_token, None, None, *lengths],
            num_heads=heads,
            kv_num_heads=groups,
            softcap=softcap,
            local_window_size=int(inputs.get("width", -1)),
        )
