"""The DSL's ops on whole tensors. Each means what its namesake in the language does."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from attn import _core
from attn._kernel import Kernel
from attn._values import DType, Extent, Operand, Value, number_type, unwrap, unwrap_size

Axes = int | Sequence[int]
# A function of the indices of the last axes, as many as it likes, or a value to broadcast.
IndexFunction = Callable[..., Operand] | Operand
Result = Value | tuple[Value, DType]


def kernel(
    *misplaced: object, **inputs: str
) -> Callable[[Callable[..., Result | Mapping[str, Result]]], Kernel]:
    """Makes a kernel of a function, which is run once. Each keyword declares a parameter as the
    language does, such as `q="float[B,H,Q,D]"` or `width="i32"`.

    The function returns the result `out`, or a dict of results. `(value, "f32")` gives one a type.
    """
    if misplaced:
        raise TypeError(
            'attn.kernel declares inputs by keyword, as in @attn.kernel(x="float[T,D]")'
        )

    def trace(function: Callable[..., Result | Mapping[str, Result]]) -> Kernel:
        parameters = inspect.signature(function).parameters.values()
        names = [each.name for each in parameters if each.name in inputs]
        names += [name for name in inputs if name not in names]
        title = getattr(function, "__name__", "")
        title = title if title.isidentifier() and title.isascii() else "kernel"
        graph = _core.Graph(title)
        values = graph.declare(",\n".join(f"%{name}: {inputs[name]}" for name in names))
        returned = function(**{n: Value(value) for n, value in zip(names, values, strict=True)})
        results = returned if isinstance(returned, Mapping) else {"out": returned}
        for name, result in results.items():
            match result:
                case (value, str(dtype)):
                    graph.result(name, unwrap(value), number_type(dtype))
                case Value():
                    graph.result(name, unwrap(result), None)
                case _:
                    raise TypeError("a kernel's function returns a value, or a dict of values")
        return Kernel(graph.text(True), f"<{title}>")

    return trace


def einsum(pattern: str, /, *operands: Operand, **sizes: Extent) -> Value:
    """`einsum("b(gr)qd,bgtd->b(gr)qt", q, k)`. Keywords give sizes to letters."""
    return Value(_core.einsum(pattern, [unwrap(x) for x in operands], _letters(sizes)))


def rearrange(pattern: str, x: Value, /, **sizes: Extent) -> Value:
    """`rearrange("b(sl)d->bsld", x, l=64)`"""
    return Value(_core.rearrange(pattern, unwrap(x), _letters(sizes)))


def map(shape: Sequence[Extent], element: IndexFunction) -> Value:
    """The tensor of this shape whose elements `element` gives."""
    return Value(_core.map([unwrap_size(size) for size in shape], _wrap(element)))


def mask(x: Value, keep: IndexFunction, fill: IndexFunction | None = None) -> Value:
    """Excludes the elements where `keep` is false, or replaces them with `fill`."""
    return Value(_core.mask(unwrap(x), _wrap(keep), None if fill is None else _wrap(fill)))


def softmax(x: Value, over: Axes = -1) -> Value:
    return Value(_core.softmax(unwrap(x), _axes(over)))


def joint_softmax(*scores: Value | tuple[Value, Axes]) -> tuple[list[Value], Value]:
    """One softmax over several tensors, each over its last axis or over those paired with it.

    Returns the weights of each, and the log-sum-exp.
    """
    parts = [part if isinstance(part, tuple) else (part, -1) for part in scores]
    weights, log_sum_exp = _core.joint_softmax([(unwrap(x), _axes(over)) for x, over in parts])
    return [Value(each) for each in weights], Value(log_sum_exp)


def reduce(kind: Literal["sum", "max"], x: Value, over: Axes) -> Value:
    return Value(_core.reduce(_is_max(kind), unwrap(x), _axes(over)))


def scan(
    kind: Literal["sum", "max"],
    x: Value,
    axis: int,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    segments: Value | None = None,
) -> Value:
    """The scan starts afresh wherever `segments` is true."""
    starts = None if segments is None else unwrap(segments)
    return Value(_core.scan(_is_max(kind), unwrap(x), axis, reverse, exclusive, starts))


def slice(x: Value, axis: int, start: Extent = 0, stop: Extent | None = None) -> Value:
    """The positions from `start` to just before `stop`, by default the end."""
    end = None if stop is None else unwrap_size(stop)
    return Value(_core.slice(unwrap(x), axis, unwrap_size(start), end))


def pad(x: Value, axis: int, before: Extent, after: Extent, fill: float | None = 0) -> Value:
    """With a `fill` of None, the new positions are excluded."""
    literal = None if fill is None else unwrap(fill)
    return Value(_core.pad(unwrap(x), axis, unwrap_size(before), unwrap_size(after), literal))


def concat(parts: Sequence[Value], axis: int) -> Value:
    return Value(_core.concat([unwrap(part) for part in parts], axis))


def dropout(
    x: Value, rate: Operand, seed: Operand, shared: Axes = (), stream: int | None = None
) -> Value:
    """Dropouts are independent, unless they are given the same `stream` and seed."""
    return Value(_core.dropout(unwrap(x), unwrap(rate), unwrap(seed), _axes(shared), stream))


def stop_gradient(x: Value) -> Value:
    return Value(_core.stop_gradient(unwrap(x)))


def update(target: IndexFunction, source: Value, only_if: IndexFunction | None = None) -> Value:
    """An input with `source` written into it: `update(lambda s, d: cache[start + s, d], k)`."""
    predicate = None if only_if is None else _wrap(only_if)
    return Value(_core.update(_wrap(target), unwrap(source), predicate))


def scatter(source: Value, shape: Sequence[Extent], position: Sequence[IndexFunction]) -> Value:
    """Zeros of this shape, with each element of `source` added at the position that its indices
    give, one subscript for each axis: `scatter(w, [n], [lambda t: ids[t]])`."""
    sizes = [unwrap_size(size) for size in shape]
    return Value(_core.scatter(unwrap(source), sizes, [_wrap(each) for each in position]))


def call(name: str, /, *arguments: Operand) -> Value:
    """Applies a graph of the standard library, such as "rms_norm"."""
    return Value(_core.call(name, [unwrap(argument) for argument in arguments]))


def _axes(axes: Axes) -> list[int]:
    return [axes] if isinstance(axes, int) else list(axes)


def _letters(sizes: dict[str, Extent]) -> list[tuple[str, _core.Size]]:
    if long := [name for name in sizes if len(name.encode()) != 1]:
        raise TypeError(f"'{long[0]}' is not a letter of the pattern")
    return [(letter, unwrap_size(size)) for letter, size in sizes.items()]


def _is_max(kind: str) -> bool:
    if kind not in ("sum", "max"):
        raise _core.Error(f"the kind must be 'sum' or 'max', not {kind!r}")
    return kind == "max"


def _wrap(function: IndexFunction) -> tuple[int, Callable[[list[_core.Value]], _core.Value]]:
    if not callable(function):
        return 0, lambda _: unwrap(function)
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        raise TypeError("a function of indices needs a parameter for each")
    arity = sum(each.default is each.empty for each in parameters)
    return arity, lambda indices: unwrap(function(*(Value(index) for index in indices)))
