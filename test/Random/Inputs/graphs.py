"""A graph under construction, with its inputs' data.

Every float carries a rough magnitude and whether it is free of rounding. They keep the graph
well conditioned, so that compiled code and the interpreter differ only if one of them is wrong.
"""

import math
import random
import string
from dataclasses import dataclass

import ml_dtypes
import numpy as np

LETTERS = string.ascii_lowercase
FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
INTEGERS = {"i8": np.int8, "u8": np.uint8, "i32": np.int32, "i64": np.int64}
MAX_ELEMENTS = 60_000


class UnfitError(Exception):
    """The op that was drawn does not suit the tensors that were drawn."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Axis:
    text: str
    size: int
    factors: tuple = ()

    @property
    def is_leading(self):
        return self.text == "..."

    @property
    def is_plain(self):
        """Whether an input may have this axis without further ado."""
        return self.text.isalnum()


def merge(*axes):
    require(not any(axis.is_leading for axis in axes))
    return Axis("*".join(f"({axis.text})" for axis in axes), count(axes), axes)


def count(axes):
    return math.prod(axis.size for axis in axes)


@dataclass(frozen=True)
class Tensor:
    name: str
    axes: tuple
    kind: str = "float"
    scale: float = 1
    exact: bool = False

    def __str__(self):
        return f"%{self.name}"

    @property
    def pattern(self):
        return LETTERS[: len(self.axes)]


class Graph:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.mixes_floats = self.chance(0.15)
        self.data, self.parameters, self.lines = {}, [], []
        # `tensors` holds what any op may read: finite values of a moderate size.
        self.axes, self.tensors, self.results = [], [], []
        self.leading = [self.pick([1, 2, 3]) for _ in range(self.pick([0, 1, 2]))]
        # Whether some index is out of range with nothing made to excuse it.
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
        """A new size, which an unused input determines."""
        size = 0 if self.chance(0.015) else self.pick(sizes)
        axis = Axis(str(size) if self.chance(0.12) else name, size)
        self.axes.append(axis)
        self.input([axis], "bool")
        return axis

    def input(self, axes, kind="float", values=None, may_broadcast=False):
        axes = tuple(axes)
        require(count(axes) <= MAX_ELEMENTS)
        require(not any(axis.is_leading for axis in axes[1:]))
        shape, texts = [], []
        for axis in axes:
            stretches = may_broadcast and (axis.is_plain or axis.is_leading) and self.chance(0.4)
            texts.append(axis.text + "|1" * stretches)
            for size in self.leading if axis.is_leading else [axis.size]:
                shape.append(1 if stretches and self.chance(0.6) else size)

        if kind == "float":
            stored = self.pick(FLOATS) if self.mixes_floats else "f32"
            declared, dtype = self.pick(["float", stored]), FLOATS[stored]
            made_up = self.numbers.standard_normal(shape)
        elif kind == "int":
            declared = self.pick(INTEGERS if values is None else ["i32", "i64"])
            dtype = INTEGERS[declared]
            made_up = self.numbers.integers(0 if declared == "u8" else -3, 6, shape)
        else:
            declared, dtype = "bool", np.bool_
            made_up = self.numbers.random(shape) < 0.7
        tensor = Tensor(f"in{len(self.data)}", axes, kind, 3 if kind == "int" else 1, True)
        self.data[tensor.name] = np.array(made_up if values is None else values(shape), dtype)
        self.parameters.append(f"{tensor}: {declared}" + f"[{','.join(texts)}]" * bool(axes))
        return tensor

    def indices(self, axes, low, high):
        """An input of integers from `low` to below `high`."""
        return self.input(
            axes, "int", lambda shape: self.numbers.integers(low, max(high, low + 1), shape)
        )

    def op(self, text, axes, kind="float", scale=1, exact=False):
        return self.ops(text, [axes], kind, scale, exact)[0]

    def ops(self, text, shapes, kind="float", scale=1, exact=False):
        require(all(count(axes) <= MAX_ELEMENTS and len(axes) <= 6 for axes in shapes))
        results = [
            Tensor(f"v{len(self.lines)}_{number}", tuple(axes), kind, scale, exact)
            for number, axes in enumerate(shapes)
        ]
        self.lines.append(f"{', '.join(map(str, results))} = attn.{text}")
        return results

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

    def returns(self, tensor):
        places = sorted(range(len(tensor.axes)), key=lambda axis: not tensor.axes[axis].is_leading)
        if sum(axis.is_leading for axis in tensor.axes) <= 1:
            is_in_order = places == sorted(places)
            self.results.append(tensor if is_in_order else self.transpose(tensor, places))

    def spec(self):
        names = ", ".join(f"out{number}" for number in range(len(self.results)))
        parameters = ",\n    ".join(self.parameters)
        body = "\n  ".join([*self.lines, f"attn.return {', '.join(map(str, self.results))}"])
        return f"attn.graph @random(\n    {parameters}) -> ({names}) {{\n  {body}\n}}\n"
