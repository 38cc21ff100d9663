"""Offers an example to a peer's kernels in each form that may suit them.

Making a form is not timed, so a peer gets its layout, its mask and its cache for nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import masks
from contender import Contender, Way
from peers.core import Core
from tensors import Array, Tensors


class Bound(NamedTuple):
    """A kernel with its operands. `read` makes [B,H,Q,D] of the value of `call`."""

    call: Callable[[], Any]
    read: Callable[[Any], Array]


class Kernel(NamedTuple):
    name: str
    takes: str
    """The words of `Core.needs` that it supports. With "ragged", `bind` gets a list of cores."""
    bind: Callable[[Any], Bound]
    stores_scores: bool = False
    suits: Callable[[Core], bool] = lambda core: True

    def can_run(self, core: Core) -> bool:
        return core.needs <= set(self.takes.split()) and self.suits(core)


class Form(NamedTuple):
    """Cores whose results, joined by `join`, are the example's."""

    notes: tuple[str, ...]
    cores: Sequence[Core]
    join: Callable[[Sequence[Array]], Array] = lambda outs: outs[0]


def state_directly(example: str, inputs: Tensors) -> Core | None:
    """None if the example's mask has no name among kernels."""
    q, k, v = (inputs[name] for name in "qkv")
    pages = inputs.get("pages")
    if pages is not None:
        k, v = (x[pages].swapaxes(1, 2).reshape(len(q), x.shape[1], -1, x.shape[3]) for x in (k, v))
        assert (inputs["length"] == k.shape[2]).all()
    elif example not in ("dense", "causal", "window", "alibi", "softcap"):
        return None
    width = int(inputs.get("width", 0))
    if width:  # No query sees the keys before these.
        k, v = (x[:, :, -(width + q.shape[2] - 1) :] for x in (k, v))
    causal = example != "dense" and q.shape[2] > 1
    cap, slopes = float(inputs.get("cap", 0)), inputs.get("slope")
    return Core(q, k, v, causal, width if width < k.shape[2] else 0, cap, slopes, pages=pages)


def state_with_bias(example: str, inputs: Tensors) -> Core | None:
    """Leaves out the keys at either end that no query sees."""
    q, bias = inputs["q"], masks.additive(example, inputs)
    if bias is None:
        return None
    (seen,) = np.isfinite(bias.max((0, 1, 2))).nonzero()
    keys = slice(seen[0], seen[-1] + 1)
    # Any type holds a mask exactly.
    bias = bias[..., keys].astype(np.float32 if "slope" in inputs else q.dtype)
    bias = np.broadcast_to(bias, (*bias.shape[:2], q.shape[2], bias.shape[3]))
    k, v = (inputs[name][:, :, keys] for name in "kv")
    return Core(q, k, v, cap=float(inputs.get("cap", 0)), bias=bias)


def split(example: str, inputs: Tensors) -> Form | None:
    """Each padded sequence, or each document, as a core of its own that needs no mask."""
    q, k, v = (inputs[name][:, None] for name in "qkv")
    if example == "padded":
        lengths = enumerate(inputs["length"])
        cores = [Core(q[b], k[b, :, :, :n], v[b, :, :, :n]) for b, n in lengths]
        return Form(("by sequence",), cores, np.concatenate)
    if example != "document":
        return None
    past, cores = masks.count_past_keys(inputs), []
    for b, doc in enumerate(inputs["doc"]):
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(doc)) + 1, len(doc)]):
            if stop > past:
                queries = q[b, :, :, max(start - past, 0) : stop - past]
                keys, values = (x[b, :, :, start:stop] for x in (k, v))
                cores.append(Core(queries, keys, values, causal=queries.shape[2] > 1))

    def join(outs: Sequence[Array]) -> Array:
        return np.concatenate(np.split(np.concatenate(outs, 2), len(q), 2))

    return Form(("by document",), cores, join)


def adapt(form: Form, kernel: Kernel) -> list[Form]:
    """The form with its heads as they are, folded or repeated, where the kernel can run that."""

    def rewrite(note: str, change: Callable[[Core], Core]) -> Form:
        return form._replace(notes=(*form.notes, note), cores=[*map(change, form.cores)])

    forms, needs = [form], set().union(*(core.needs for core in form.cores))
    # A kernel for serving reads shared keys once by itself.
    if "grouped" in needs and "pages" not in kernel.takes:
        if not needs & {"causal", "slopes"}:
            forms.append(rewrite("heads folded", Core.fold_heads))
        if "grouped" not in kernel.takes and form.cores[0].q.shape[2] > 1:
            forms.append(rewrite("heads repeated", Core.repeat_heads))
    return [form for form in forms if all(map(kernel.can_run, form.cores))]


def bind(kernel: Kernel, form: Form, shape: tuple[int, ...]) -> Contender:
    def finish(outs: Sequence[Array]) -> Tensors:
        return {"out": form.join(outs).reshape(shape)}

    if "ragged" in kernel.takes:
        call, read = kernel.bind(form.cores)
        return Contender(call, lambda value: finish(unpack(read(value), form.cores)))
    if len(form.cores) == 1:
        call, read = kernel.bind(form.cores[0])
        return Contender(call, lambda value: finish([read(value)]))
    parts = [*map(kernel.bind, form.cores)]
    return Contender(
        lambda: [part.call() for part in parts],
        lambda values: finish([part.read(x) for part, x in zip(parts, values, strict=True)]),
    )


def unpack(tokens: Array, cores: Sequence[Core]) -> list[Array]:
    """A ragged kernel's result has a row of [H,D] for each query of each sequence."""
    shapes = [core.q.swapaxes(1, 2).shape for core in cores]
    parts = np.split(tokens.ravel(), np.cumsum([core.q.size for core in cores])[:-1])
    return [x.reshape(shape).swapaxes(1, 2) for x, shape in zip(parts, shapes, strict=True)]


def offer(
    kernels: Sequence[Kernel], example: str, inputs: Tensors, may_split: bool = True
) -> Iterator[Way]:
    """A kernel is handed a stored mask only if it cannot be told of the mask in any other way."""
    if "d_out" in inputs:
        return
    direct, stored = state_directly(example, inputs), None
    pieces = split(example, inputs) if may_split else None
    for kernel in kernels:
        forms = adapt(Form((), [direct]), kernel) if direct else []
        if not forms and "bias" in kernel.takes:
            stored = stored or state_with_bias(example, inputs)
            forms = adapt(Form(("stored mask",), [stored]), kernel) if stored else []
        if pieces:
            forms += adapt(pieces, kernel)
        for form in forms:
            is_fused = not kernel.stores_scores and form.cores[0].bias is None
            prepare = partial(bind, kernel, form, inputs["q"].shape)
            yield Way(", ".join([kernel.name, *form.notes]), prepare, is_fused)
