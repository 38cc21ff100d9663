"""Dot-product attention with the options that PyTorch and Transformers offer."""

import functools
from typing import Any

from attn import _dsl as dsl
from attn._kernel import Kernel
from attn._values import Value, tanh

# What each option adds to q, k, v and scale.
INPUTS = {
    "softcap": "f32",
    "bias": "float[B|1,H|1,Q|1,T]",
    "mask": "bool[B|1,H|1,Q|1,T]",
    "offset": "i64",
    "first": "i32[Q]",
    "end": "i32[Q]",
    "sinks": "float[H]",
    "rate": "f32",
    "seed": "i64",
}
OPERANDS = {"q": "float[B,H,Q,D]", "k": "float[B,G,T,D]", "v": "float[B,G,T,E]"}


@functools.cache
def dot_product(result_layout: str, options: tuple[str, ...], causal: bool) -> Kernel:
    """The kernel of q, k, v, scale and then the inputs that `options` names.

    The result's layout has the letters "bhq" in any order. If `causal`, the first query lines up
    with the first key, or with the one at `offset`. A query sees only the keys from its `first` to
    just before its `end`. Weights are dropped at `rate`, at random by `seed`.
    """
    results = result_layout.replace("h", "(gr)")

    @dsl.kernel(**OPERANDS, scale="f32", **{name: INPUTS[name] for name in options})
    def attention(q: Value, k: Value, v: Value, scale: Value, **given: Any) -> Value:
        s = dsl.einsum("b(gr)qd,bgtd->b(gr)qt", q, k) * scale
        if "softcap" in given:
            s = given["softcap"] * tanh(s / given["softcap"])
        if "bias" in given:
            s = s + given["bias"]
        if "mask" in given:
            s = dsl.mask(s, given["mask"])
        if "first" in given:
            s = dsl.mask(s, lambda i, j: (given["first"][i] <= j) & (j < given["end"][i]))
        if "offset" in given:
            s = dsl.mask(s, lambda i, j: j <= i + given["offset"])
        elif causal:
            s = dsl.mask(s, lambda i, j: j <= i)
        if "sinks" in given:
            sinks = dsl.map(s.shape[:-1], lambda h, _: given["sinks"][h])
            (p, _), _ = dsl.joint_softmax(s, (sinks, ()))
        else:
            p = dsl.softmax(s)
        if "seed" in given:
            p = dsl.dropout(p, given["rate"], given["seed"])
        return dsl.einsum(f"b(gr)qt,bgte->{results}e", p, v)

    return attention
