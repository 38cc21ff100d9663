"""A graph under construction, with its inputs' data.

Every float carries a rough magnitude and whether it is free of rounding. They keep the graph
well conditioned, so that compiled code and the interpreter differ only if one of them is wrong.
"""

import random
from dataclasses import replace

import ml_dtypes
import numpy as np

from cases import LETTERS, Axis, Case, Input, Line, Result, Tensor, count, evaluate

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
INTEGERS = {"i8": np.int8, "u8": np.uint8, "i32": np.int32, "i64": np.int64}
MAX_ELEMENTS = 60_000


class UnfitError(Exception):
    """The op that was drawn does not suit the tensors that were drawn."""


def require(condition):
    if not condition:
        raise UnfitError


def merge(*axes):
    require(not any(axis.is_leading for axis in axes))
    return Axis("*".join(f"({axis.text})" for axis in axes), count(axes), axes)


class Graph:
    """`random` decides the text, and `numbers` the data."""

    def __init__(self, seed, variation=0):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng([seed, variation])
        # The types of the float inputs, of which most graphs have one.
        self.floats = self.pick([["f32"]] * 6 + [["bf16"], ["bf16"], ["f16"], list(FLOATS)])
        self.inputs, self.lines, self.results, self.sizes = {}, [], [], {}
        # `tensors` holds what any op may read: finite values of a moderate size.
        self.axes, self.tensors = [], []
        self.leading = [self.pick([1, 2, 3]) for _ in range(self.pick([0, 1, 2]))]
        # The input that each update, or chain of them, starts from.
        self.updated = {}
        self.has_bad_index = False

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        choices = list(choices)
        require(choices)
        return self.random.choice(choices)

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def axis(self, name, sizes):
        """A new size, which is sometimes empty or a constant."""
        size = 0 if self.chance(0.015) else self.pick(sizes)
        axis = Axis(str(size), size) if self.chance(0.12) else self.named_axis(name, size)
        self.axes.append(axis)
        return axis

    def named_axis(self, name, size):
        """A size that an unused input determines."""
        self.sizes[name] = size
        tensor = Tensor(f"size{name}", (Axis(name, size),), "bool")
        self.inputs[tensor] = Input(tensor, "bool", np.zeros(size, bool), gives_size=True)
        return tensor.axes[0]

    def derived_axis(self, template, *axes):
        require(not any(axis.is_leading for axis in axes))
        text = template.format(*(f"({axis.text})" for axis in axes))
        return Axis(text, evaluate(text, self.sizes))

    def input(self, axes, kind="float", values=None, may_broadcast=False, declared=None):
        """`values` takes a shape, and gives the data."""
        axes = tuple(axes)
        require(count(axes) <= MAX_ELEMENTS)
        require(not any(axis.is_leading for axis in axes[1:]))
        shape, stretches = [], set()
        for place, axis in enumerate(axes):
            if may_broadcast and (axis.is_plain or axis.is_leading) and self.chance(0.4):
                stretches.add(place)
            for size in self.leading if axis.is_leading else [axis.size]:
                shape.append(1 if place in stretches and self.chance(0.6) else size)

        if declared:
            dtype = (FLOATS | INTEGERS)[declared]
        else:
            declared, dtype = self.choose_type(kind, is_wide=values is not None)
        data = np.array(values(shape) if values else self.make_up(shape, dtype), dtype)
        if not values and shape and self.chance(0.06):
            first = (np.s_[:],) * self.pick(range(len(shape))) + (np.s_[:1],)
            data = np.broadcast_to(data[first], shape)
        tensor = Tensor(f"in{len(self.inputs)}", axes, kind, 3 if kind == "int" else 1, True)
        self.inputs[tensor] = Input(tensor, declared, data, frozenset(stretches))
        return tensor

    def choose_type(self, kind, is_wide):
        if kind == "bool":
            return "bool", np.bool_
        if kind == "int":
            declared = self.pick(["i32", "i64"] if is_wide else INTEGERS)
            return declared, INTEGERS[declared]
        stored = self.pick(self.floats)
        is_double = stored == "f32" and self.chance(0.03)
        return self.pick(["float", stored]), np.float64 if is_double else FLOATS[stored]

    def make_up(self, shape, dtype):
        if dtype == np.bool_:
            return self.numbers.random(shape) < 0.7
        if dtype in INTEGERS.values():
            return self.numbers.integers(0 if dtype == np.uint8 else -3, 6, shape)
        return self.numbers.standard_normal(shape, np.float32)

    def indices(self, axes, low, high):
        """An input of integers from `low` to below `high`."""
        return self.input(
            axes, "int", lambda shape: self.numbers.integers(low, max(high, low + 1), shape)
        )

    def op(self, text, axes, kind="float", scale=1, exact=False):
        return self.ops(text, [axes], kind, scale, exact)[0]

    def ops(self, text, shapes, kind="float", scale=1, exact=False):
        require(all(count(axes) <= MAX_ELEMENTS and len(axes) <= 6 for axes in shapes))
        results = tuple(
            Tensor(f"v{len(self.lines)}_{number}", tuple(axes), kind, scale, exact)
            for number, axes in enumerate(shapes)
        )
        self.lines.append(Line(results, text))
        return list(results)

    def hint(self, name):
        """Puts a hint on the last op."""
        self.lines[-1] = replace(self.lines[-1], text=f"{self.lines[-1].text} {{{name}}}")

    def apply(self, tensor, expression, scale=1):
        """A float map of `tensor`, for which {} stands."""
        return self.op(
            f'map "{tensor.pattern}" ({expression.format(tensor)})', tensor.axes, scale=scale
        )

    def transpose(self, tensor, order):
        result = "".join(LETTERS[axis] for axis in order)
        axes = [tensor.axes[axis] for axis in order]
        return self.moved(tensor, f'rearrange "{tensor.pattern}->{result}" {tensor}', axes)

    def moved(self, tensor, text, axes):
        return self.op(text, axes, tensor.kind, tensor.scale, tensor.exact)

    def offer(self, tensor):
        """Lets later ops read `tensor`, scaled down if it has grown."""
        if tensor.kind == "float" and tensor.scale > 6:
            tensor = self.apply(tensor, f"{{}} / {tensor.scale:.1f}")
        elif tensor.kind == "int" and tensor.scale > 12:
            tensor = self.op(f'map "{tensor.pattern}" ({tensor} mod 7)', tensor.axes, "int", 4)
        self.tensors.append(tensor)
        return tensor

    def returns(self, tensor, is_plain=False):
        places = sorted(range(len(tensor.axes)), key=lambda axis: not tensor.axes[axis].is_leading)
        if sum(axis.is_leading for axis in tensor.axes) > 1:
            return
        tensor = tensor if places == sorted(places) else self.transpose(tensor, places)
        if cache := self.updated.get(tensor):
            is_free = all(result.overwrites != cache.name for result in self.results)
            is_writable = 0 not in self.inputs[cache].data.strides
            is_in_place = is_free and is_writable and self.chance(0.5)
            self.results.append(Result(tensor, overwrites=cache.name * is_in_place))
        else:
            types = {"float": FLOATS, "int": INTEGERS, "bool": ["bool"]}[tensor.kind]
            declares = not is_plain and self.chance(0.15)
            self.results.append(Result(tensor, self.pick(types) * declares))

    def finish(self, **settings):
        return Case(
            tuple(self.inputs.values()),
            tuple(self.lines),
            tuple(self.results),
            self.sizes,
            tuple(self.leading),
            has_bad_index=self.has_bad_index,
            **settings,
        )
