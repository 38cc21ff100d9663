"""Writes a spec for an ONNX Attention, RotaryEmbedding or FlexAttention node, and calls it.

All arithmetic is in the spec. Outside it, inputs are only viewed with more axes.
"""

import operator

import numpy as np
import onnx

import attn

TYPES = {"f": "float", "V": "float", "b": "bool", "i": "i64"}
kernels = {}


def call(function, **inputs):
    """Each input is an array or None, and its sizes."""
    given = {name: pair for name, pair in inputs.items() if pair[0] is not None}
    declared = {name: f"{TYPES[x.dtype.kind]}[{sizes}]" for name, (x, sizes) in given.items()}
    kernel = attn.kernel(**declared)(function)
    kernel = kernels.setdefault(kernel.text, kernel)
    return kernel(**{name: x for name, (x, _) in given.items()})


def split_heads(x, heads):
    """A view with heads before tokens."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def scores(q, k, scale):
    s = attn.einsum("b(gr)qd,bgtd->b(gr)qt", q, k)
    return s / attn.sqrt(q.shape[3]) if scale is None else s * scale


def attention(
    wanted,
    q,
    k,
    v,
    mask=None,
    past_k=None,
    past_v=None,
    lengths=None,
    *,
    scale=None,
    is_causal=0,
    q_num_heads=None,
    kv_num_heads=None,
    softcap=0,
    softmax_precision=None,
    qk_matmul_output_mode=0,
    left_window_size=-1,
    right_window_size=-1,
):
    out_axes = "b(gr)qe" if q.ndim == 4 else "bq(gre)"

    def spec(q, k, v, mask=None, past_k=None, past_v=None, lengths=None):
        past = 0
        if past_k is not None:
            past, k, v = past_k.shape[2], attn.concat([past_k, k], 2), attn.concat([past_v, v], 2)
        raw = scores(q, k, scale)
        s = capped = softcap * attn.tanh(raw / softcap) if softcap > 0 else raw
        if mask is not None:
            # A mask may be shorter than the keys, and hides the rest.
            mask = attn.pad(mask, 3, 0, k.shape[2] - mask.shape[3], hidden)
            s = attn.mask(s, mask) if hidden is False else s + mask

        def sees(b, h, i, j):
            position = i + (past if lengths is None else lengths[b] - q.shape[2])
            keep = True if lengths is None else j < lengths[b]
            if is_causal:
                keep &= j <= position
            if left_window_size >= 0:
                keep &= position - j <= left_window_size
            if right_window_size >= 0:
                keep &= j - position <= right_window_size
            return keep

        s = attn.mask(s, sees)
        p = attn.softmax(s)
        stages = [raw, capped, logits(s), p]
        results = [attn.einsum(f"b(gr)qt,bgte->{out_axes}", p, v), k, v]
        results.append(stages[qk_matmul_output_mode])
        return {f"result{i}": results[i] for i in wanted}

    def logits(s):
        # A result reads 0 where it is excluded, but a maximum over nothing is -inf.
        return attn.reduce("max", attn.rearrange("bhqt->bhqt()", s), -1)

    hidden = False if mask is not None and mask.dtype == bool else -np.inf
    return call(
        spec,
        q=(split_heads(q, q_num_heads), "B,H,Q,D"),
        k=(split_heads(k, kv_num_heads), "B,G,T,D"),
        v=(split_heads(v, kv_num_heads), "B,G,T,E"),
        mask=(None if mask is None else mask[(None,) * (4 - mask.ndim)], "B|1,H|1,Q|1,M"),
        past_k=(past_k, "B,G,P,D"),
        past_v=(past_v, "B,G,P,E"),
        lengths=(lengths, "B"),
    )


def rotary_embedding(
    wanted, x, cos, sin, positions=None, *, interleaved=0, rotary_embedding_dim=0, num_heads=None
):
    out_axes = "bhsd" if x.ndim == 4 else "bs(hd)"

    def spec(x, cos, sin, positions=None):
        rotated = rotary_embedding_dim or x.shape[3]
        half = rotated // 2

        def element(b, h, s, d):
            pair, is_second = (d // 2, d % 2) if interleaved else (d % half, d // half)
            sign = 2 * is_second - 1
            partner = x[b, h, s, d - sign * (1 if interleaved else half)]
            at = (b, s, pair) if positions is None else (positions[b, s], pair)
            return attn.where(d < rotated, x * cos[at] + sign * partner * sin[at], x)

        return attn.rearrange(f"bhsd->{out_axes}", attn.map(x.shape, element))

    table = "B,S,N" if positions is None else "P,N"
    return call(
        spec,
        x=(split_heads(x, num_heads), "B,H,S,D"),
        cos=(cos, table),
        sin=(sin, table),
        positions=(positions, "B,S"),
    )


def modify(x, graph):
    """Applies the subgraph of a FlexAttention node to the scores or the weights."""
    if graph is None:
        return x

    def element(*indices):
        # A range is held as its start and step until a reshape says which axis it runs along.
        ops = {
            "Add": operator.add,
            "Sub": operator.sub,
            "Mul": operator.mul,
            "Div": operator.truediv,
            "GreaterOrEqual": operator.ge,
            "Tanh": attn.tanh,
            "Where": attn.where,
            "Cast": lambda value, to: attn.cast(value, {onnx.TensorProto.FLOAT: "f32"}[to]),
            "Shape": lambda value: value.shape,
            "Gather": lambda shape, position, axis: shape[position],
            "Range": lambda start, limit, step: (start, step),
            "Reshape": lambda run, shape: run[0] + run[1] * indices[shape.index(-1) - len(shape)],
        }
        values = {
            each.name: onnx.numpy_helper.to_array(each).tolist() for each in graph.initializer
        }
        values[graph.input[0].name] = x
        for node in graph.node:
            operands = (values[name] for name in node.input)
            values[node.output[0]] = ops[node.op_type](*operands, **attributes(node))
        return values[graph.output[0].name]

    return attn.map(x.shape, lambda b, h, i, j: element(b, h, i, j))


def flex_attention(wanted, q, k, v, *, scale=None, score_mod=None, prob_mod=None):
    def spec(q, k, v):
        p = modify(attn.softmax(modify(scores(q, k, scale), score_mod)), prob_mod)
        return attn.einsum("b(gr)qt,bgte->b(gr)qe", p, v)

    return call(spec, q=(q, "B,H,Q,D"), k=(k, "B,G,T,D"), v=(v, "B,G,T,E"))


OPS = {"Attention": attention, "RotaryEmbedding": rotary_embedding, "FlexAttention": flex_attention}


def attributes(node):
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def run(node, arrays):
    """The node's outputs. `arrays` and they leave out those that the node does not name."""
    remaining = iter(arrays)
    inputs = [next(remaining) if name else None for name in node.input]
    wanted = [i for i, name in enumerate(node.output) if name]
    results = OPS[node.op_type](wanted, *inputs, **attributes(node))
    return list(results) if isinstance(results, tuple) else [results]
