"""A spec, its inputs, and the way to run it."""

import math
import re
import string
from dataclasses import dataclass, field, replace

import numpy as np

LETTERS = string.ascii_lowercase
SIZE_FUNCTIONS = {
    "floordiv": lambda x, y: x // y,
    "ceildiv": lambda x, y: -(-x // y),
    "ceillog2": lambda x: max(x - 1, 0).bit_length(),
}


def evaluate(text, sizes):
    """Python reads a size as the language does."""
    return eval(text, SIZE_FUNCTIONS | sizes)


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


@dataclass(frozen=True)
class Input:
    tensor: Tensor
    type: str
    data: np.ndarray
    # The places of the axes that may broadcast.
    stretches: frozenset = frozenset()
    # Whether its only job is to give a size.
    gives_size: bool = False

    def makes_f64(self):
        return self.type == "float" and bool(self.tensor.axes) and self.data.dtype == np.float64

    def __str__(self):
        axes = enumerate(self.tensor.axes)
        texts = [axis.text + "|1" * (place in self.stretches) for place, axis in axes]
        return f"{self.tensor}: {self.type}" + f"[{','.join(texts)}]" * bool(texts)


@dataclass(frozen=True)
class Line:
    results: tuple
    text: str

    def __str__(self):
        return f"{', '.join(map(str, self.results))} = attn.{self.text}"

    def reads(self):
        return re.findall(r"%(\w+)", self.text)


@dataclass(frozen=True)
class Result:
    tensor: Tensor
    type: str = ""
    # The input whose memory the caller passes for it.
    overwrites: str = ""


@dataclass(frozen=True)
class Machine:
    target: str = "cpu"
    cpu: str = ""
    gpu: str = ""
    threads: int = 1
    # The value of ATTN_TILES.
    tiles: str = ""


@dataclass(frozen=True)
class Case:
    inputs: tuple
    lines: tuple
    results: tuple
    # The named sizes, and those that `...` stands for.
    sizes: dict
    leading: tuple
    # With a hint, the sizes to compile for.
    features: tuple | None = None
    machine: Machine = field(default_factory=Machine)
    # The inputs to differentiate for.
    wrt: tuple = ()
    # The seed of the tensors' layouts. Without one they are row-major.
    layout: int | None = None
    # Whether some index is out of range with nothing made to excuse it.
    has_bad_index: bool = False

    def data(self):
        return {given.tensor.name: given.data for given in self.inputs}

    def is_f64(self):
        return any(given.makes_f64() for given in self.inputs)

    def in_f64(self):
        def widen(given):
            if given.tensor.kind != "float":
                return given
            return replace(given, type="float", data=given.data.astype(np.float64))

        return replace(self, inputs=tuple(map(widen, self.inputs)))

    def fit_to_machine(self):
        """A GPU refuses an f64 call."""

        def narrow(given):
            if self.machine.target == "cpu" or not given.makes_f64():
                return given
            return replace(given, data=given.data.astype(np.float32))

        return replace(self, inputs=tuple(map(narrow, self.inputs)))

    def needed_names(self):
        names = {result.tensor.name for result in self.results}
        for line in reversed(self.lines):
            if any(result.name in names for result in line.results):
                names.update(line.reads())
        return names

    def spec(self):
        parameters = ",\n    ".join(map(str, self.inputs))
        results = ", ".join(
            f"out{number}" + f": {result.type}" * bool(result.type)
            for number, result in enumerate(self.results)
        )
        names = ", ".join(f'"{name}"' for name in self.features or ())
        hint = "" if self.features is None else f" attributes {{features = [{names}]}}"
        returned = ", ".join(str(result.tensor) for result in self.results)
        body = "\n  ".join([*map(str, self.lines), f"attn.return {returned}"])
        files = ["heads", "masks", "norm", "rotary"] if "attn.call" in body else []
        imports = "".join(f'attn.import "{name}"\n' for name in files)
        head = f"attn.graph @random(\n    {parameters}) -> ({results}){hint}"
        return f"{imports}{head} {{\n  {body}\n}}\n"
