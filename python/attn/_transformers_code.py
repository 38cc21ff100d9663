"""What the code of a model mentions. Bytecode is read, since a class may have no source file."""

import dis
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


def walk(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of its comprehensions and inner functions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk(constant)


def find_variables_read(function: Callable[..., Any]) -> set[str]:
    code = function.__code__
    read = set(code.co_cellvars)
    for step in dis.get_instructions(code):
        if "LOAD_FAST" in step.opname:
            read.update(step.argval if isinstance(step.argval, tuple) else [step.argval])
    return read


def find_functions_named(function: Callable[..., Any]) -> dict[str, FunctionType]:
    """The global and enclosing Python functions that it refers to."""
    scope = inspect.getclosurevars(function)
    named = {**scope.globals, **scope.nonlocals}
    return {name: x for name, x in named.items() if isinstance(x, FunctionType)}


@functools.cache
def find_methods(layer: type) -> list[FunctionType]:
    """Those of the class and of its bases, apart from the bases that all models share."""
    shared = ("builtins", "torch.", "transformers.modeling_utils", "transformers.generation")
    bases = [base for base in layer.__mro__ if not base.__module__.startswith(shared)]
    members = [x for base in bases for x in vars(base).values() if isinstance(x, FunctionType)]
    return [x for x in map(inspect.unwrap, members) if isinstance(x, FunctionType)]


def mentions(layer: type, name: str) -> bool:
    return any(name in method.__code__.co_names for method in find_methods(layer))


def find_constants_near_name(layer: type) -> list[Any]:
    """The constants of the methods that look at the implementation's name."""
    codes = [code for method in find_methods(layer) for code in walk(method.__code__)]
    return [x for code in codes if "_attn_implementation" in code.co_names for x in code.co_consts]
