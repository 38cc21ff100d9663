"""Each attention op of ONNX Runtime that can run a case. Changing layout is not timed."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import masks
from contender import Contender
from tensors import Array, Tensors

CONTRIB = "com.microsoft"


def one_op(
    op: str,
    domain: str,
    operands: Sequence[Array | None],
    shape: Sequence[int],
    results: Sequence[str] = ("out",),
    **attributes: float,
) -> Contender:
    """The op takes and gives [B, tokens, H*D]; `shape` is attn's [B, H, Q, D]."""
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
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    batch, heads, queries, _ = shape
    return Contender(
        lambda: session.run(["out"], feeds)[0],
        lambda out: {"out": out.reshape(batch, queries, heads, -1).swapaxes(1, 2)},
    )


def tokens_first(x: Array) -> Array:
    return np.ascontiguousarray(x.swapaxes(1, 2)).reshape(x.shape[0], x.shape[2], -1)


def attention(example: str, inputs: Tensors) -> Iterator[Contender]:
    qkv = [tokens_first(inputs[name]) for name in "qkv"]
    shape = batch, heads, queries, _ = inputs["q"].shape
    _, groups, keys, _ = inputs["k"].shape
    softcap = float(inputs.get("cap", 0.0))
    is_causal = example in ("causal", "softcap")
    bias = None if is_causal else masks.additive(example, inputs)
    if bias is not None:
        bias = np.ascontiguousarray(np.broadcast_to(bias, (*bias.shape[:2], queries, keys)))

    yield one_op(
        *("Attention", "", [*qkv, bias], shape),
        q_num_heads=heads,
        kv_num_heads=groups,
        is_causal=is_causal,
        softcap=softcap,
    )
    if heads == groups and not softcap:
        operands = [*qkv, None, None, bias]
        yield one_op(
            "MultiHeadAttention",
            CONTRIB,
            operands,
            shape,
            num_heads=heads,
            unidirectional=is_causal,
        )
    if is_causal or example == "window":
        lengths = [np.full(batch, keys - 1, np.int32), np.array([keys], np.int32)]
        yield one_op(
            *("GroupQueryAttention", CONTRIB, [*qkv, None, None, *lengths], shape),
            results=("out", "present_key", "present_value"),
            num_heads=heads,
            kv_num_heads=groups,
            softcap=softcap,
            local_window_size=int(inputs.get("width", -1)),
        )
