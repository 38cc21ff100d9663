"""Finds out whether a model's own eager attention function is the usual formula.

That function defines the model's result, and each model has its own. A kernel takes its place only
if its code has nothing but the usual operations, and it gives the usual result on a small example.
"""

import functools
import inspect
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from attn import _transformers_code as code

Eager = Callable[..., tuple[Tensor, Tensor | None]]

# The arguments of the usual formula, after the layer, query, key and value.
ARGUMENTS = ("attention_mask", "scaling", "dropout", "softcap", "position_bias", "s_aux", "sinks")
# The attributes of the layer that the formula may read, as `find_inputs` names them.
_ATTRIBUTES = {"sinks": "layer.sinks", "head_dim": "layer.head_dim", "scaling": "layer.scaling"}
# None of these can depend on a token's position, or take effect only on large scores, so a small
# example shows all that they do.
_VOCABULARY = {
    *("torch", "nn", "F", "functional", "math", "hasattr", "getattr", "maybe_autocast"),
    *("matmul", "einsum", "softmax", "dropout", "tanh", "sqrt", "cat", "max", "values"),
    *("logsumexp", "sigmoid", "transpose", "mT", "permute", "reshape", "view", "expand"),
    *("bmm", "add", "mul", "div", "flatten", "repeat", "squeeze"),
    *("unsqueeze", "repeat_interleave", "contiguous", "shape", "size", "device", "dtype", "to"),
    *("type", "type_as", "float", "float32", "training", "num_key_value_groups", *_ATTRIBUTES),
}
# A larger number in the code could be a length at which it changes its ways.
_LARGEST_CONSTANT = 4


def find_inputs(eager: Eager) -> tuple[str, ...] | None:
    """The arguments and attributes that it reads, or None if it is not the usual formula.

    Arguments outside `ARGUMENTS` are among them. The formula holds while those are None.
    """
    if not isinstance(eager, FunctionType) or not _is_plain(eager):
        return None
    parameters = list(inspect.signature(eager).parameters.values())
    if len(parameters) < 5:
        return None
    read = code.find_variables_read(eager)
    inputs = ["attention_mask"] if parameters[4].name in read else []
    for each in parameters[5:]:
        if each.name in read:
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                return None
            inputs.append(each.name)
    inputs += [known for name, known in _ATTRIBUTES.items() if name in eager.__code__.co_names]
    # A new thread is outside whatever traces, casts or transforms the caller's tensors.
    with ThreadPoolExecutor(1) as thread:
        return tuple(inputs) if thread.submit(_gives_usual_result, eager, inputs).result() else None


@functools.cache
def find_in_layer(layer: type) -> Eager | None:
    """The eager function of a layer that picks it without `get_interface`, as older code does."""
    if code.mentions(layer, "get_interface"):
        return None
    found = {
        function
        for method in code.find_methods(layer)
        for name, function in code.find_functions_named(method).items()
        if "eager" in name and function.__code__.co_argcount >= 5
    }
    return found.pop() if len(found) == 1 else None


def _is_plain(function: FunctionType, callers: tuple[FunctionType, ...] = ()) -> bool:
    helpers = code.find_functions_named(function)
    if function in callers or not set(function.__code__.co_freevars) <= {*helpers, *_VOCABULARY}:
        return False
    for each in code.walk(function.__code__):
        numbers = [abs(x) for x in each.co_consts if isinstance(x, int | float)]
        # A string may name an attribute for `getattr`.
        strings = [x for x in each.co_consts if isinstance(x, str) and x.isidentifier()]
        names = {*each.co_names, *(strings if {"getattr", "hasattr"} & {*each.co_names} else ())}
        if max(numbers, default=0) > _LARGEST_CONSTANT or not names <= {*helpers, *_VOCABULARY}:
            return False
    unknown = helpers.keys() - _VOCABULARY
    return all(_is_plain(helpers[name], (*callers, function)) for name in unknown)


def _gives_usual_result(eager: Eager, inputs: list[str]) -> bool:
    generator = torch.Generator().manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu")

    names = eager.__code__.co_names + eager.__code__.co_consts
    repeats = 2 if "num_key_value_groups" in names else 1
    q, (k, v) = normal(2, 6, 5, 8), normal(2, 2, 6 // repeats, 7, 8)
    layer = SimpleNamespace(num_key_value_groups=repeats, head_dim=11, scaling=0.6, sinks=normal(6))
    examples = {
        "attention_mask": normal(2, 1, 5, 7),
        "position_bias": normal(1, 6, 5, 7),
        "scaling": 0.7,
        "softcap": 1.5,
        "dropout": 1.0,
        "s_aux": normal(6),
        "sinks": normal(2, 6, 5, 1),
    }
    parameters = inspect.signature(eager).parameters
    required = [
        n for n, x in parameters.items() if x.default is x.empty and x.kind != x.VAR_KEYWORD
    ]
    # With all arguments and with the function's own defaults. Training drops every weight.
    for passed, training in itertools.product((inputs + required, required), (False, True)):
        layer.training = training
        given = {name: examples.get(name) for name in list(parameters)[5:] if name in passed}
        used = {name: x for name, x in given.items() if name in inputs}
        if "attention_mask" in inputs:
            used["attention_mask"] = examples["attention_mask"]
        expected = _usual_formula(q, k, v, add_attributes(used, layer, inputs))
        if training and "dropout" in used:
            expected = expected * 0
        try:
            actual = eager(layer, q, k, v, examples["attention_mask"], **given)[0]
            torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5)
        except Exception:  # noqa: BLE001
            return False
    return True


def add_attributes(arguments: dict[str, Any], layer: Any, inputs: Any) -> dict[str, Any]:
    """Adds what the function takes from the layer, under the names of the arguments."""
    if "layer.sinks" in inputs:
        arguments["s_aux"] = getattr(layer, "sinks", None)
    if arguments.get("scaling") is None:
        if "layer.scaling" in inputs:
            arguments["scaling"] = layer.scaling
        elif "layer.head_dim" in inputs:
            arguments["scaling"] = layer.head_dim**-0.5
    return arguments


def _usual_formula(q: Tensor, k: Tensor, v: Tensor, given: dict[str, Any]) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    s = q @ k.mT * given.get("scaling", q.shape[-1] ** -0.5)
    if "softcap" in given:
        s = given["softcap"] * torch.tanh(s / given["softcap"])
    weights = torch.exp(s + given.get("position_bias", 0) + given.get("attention_mask", 0))
    total = weights.sum(-1, keepdim=True)
    if "s_aux" in given:
        total = total + given["s_aux"].exp()[:, None, None]
    if "sinks" in given:
        total = total + given["sinks"].exp()
    return (weights / total @ v).transpose(1, 2)
