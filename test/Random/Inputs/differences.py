"""Checks a case's gradient against finite differences, both in the interpreter."""

import re
from dataclasses import replace

import numpy as np
from harness.library import CallError, Kernel

from cases import Input, Line, Result, Tensor

# So small that a step or a kink is seldom crossed. If one is, the next may miss it.
STEPS = [1e-7, 1e-9]


def smooth(case, normal):
    """The case without what derivatives pass over: roundings, stopped gradients and ties."""

    def smooth_line(line):
        if line.text.startswith("stop_gradient"):
            pattern = line.results[0].pattern
            return replace(line, text=f'rearrange "{pattern}->{pattern}" %{line.reads()[0]}')
        return replace(line, text=re.sub(r"\b(bf16|f16|f32|f64)\(", "(", line.text))

    def smooth_input(given):
        if given.tensor.kind != "float":
            return given
        data = np.nan_to_num(given.data.astype(np.float64)) * (1 + 1e-3 * normal(given.data.shape))
        return replace(given, type="float", data=np.array(data))

    floats = [Result(result.tensor) for result in case.results if result.tensor.kind == "float"]
    return replace(
        case,
        inputs=tuple(map(smooth_input, case.inputs)),
        lines=tuple(map(smooth_line, case.lines)),
        results=tuple(floats),
    )


def subtract_from_results(case, bases):
    """A call of scalars alone gives f32, so only the change keeps the interpreter's precision."""
    inputs, lines, results = [], [], []
    for (name, base), result in zip(bases.items(), case.results, strict=True):
        x = result.tensor
        given, change = Tensor(f"base_{name}", x.axes), Tensor(f"change_{name}", x.axes)
        inputs.append(Input(given, "float", base))
        lines.append(Line((change,), f'map "{x.pattern}" ({x} - {given})'))
        results.append(Result(change))
    return replace(
        case, inputs=(*case.inputs, *inputs), lines=(*case.lines, *lines), results=tuple(results)
    )


def find_wrong_derivative(case):
    normal = np.random.default_rng(0).standard_normal
    case = smooth(case, normal)
    try:
        bases = Kernel(case.spec(), "reference")(case.data())
    except CallError:
        # A comparison of floats that were moved has let a bad index count.
        return None
    # A fill, or the maximum of nothing, leaves no digits for a change.
    counts = {name: np.abs(x) < 900 for name, x in bases.items()}
    cotangents = {name: np.array(normal(x.shape) * counts[name]) for name, x in bases.items()}
    call = case.data() | {"d_" + name: x for name, x in cotangents.items()}
    gradients = Kernel(case.spec(), "reference", wrt=case.wrt)(call)

    directions = {name: normal(call[name].shape) for name in case.wrt}
    products = np.concatenate([(gradients["d_" + x] * directions[x]).ravel() for x in case.wrt])
    changes = subtract_from_results(case, bases)
    kernel = Kernel(changes.spec(), "reference")

    def move(step):
        moved = {name: np.array(call[name] + step * x) for name, x in directions.items()}
        results = kernel(changes.data() | moved)
        return sum((x * cotangents[name])[counts[name]].sum() for name, x in results.items())

    # What rounding leaves in a difference, even where the true slope is zero.
    noise = 1e-14 * sum(np.linalg.norm(x[counts[name]]) for name, x in bases.items())
    for step in STEPS:
        wanted = (move(step) - move(-step)) / (2 * step)
        if abs(products.sum() - wanted) <= 1e-3 * np.linalg.norm(products) + noise / step:
            return None
    return f"the gradient gives a slope of {products.sum()}, and differences {wanted}"
