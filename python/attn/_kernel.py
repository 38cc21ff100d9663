"""Kernels: loading them, calling them and deriving others from them."""

import functools
import json
import os
import sys
import weakref
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, cast

import ml_dtypes
import numpy as np

from attn import _core
from attn._booleans import as_booleans
from attn._core import Error
from attn._picture import MaskPicture

# These two are in the order of the C++ enums.
DTYPES = tuple(
    np.dtype(name)
    for name in ("f4", ml_dtypes.bfloat16, "f2", "f8", "bool", "i1", "u1", "i4", "i8")
)
_BOOL = np.dtype(bool)
TARGETS = ("cpu", "reference", "cuda", "cuda-sim")

NUMPY = _core.ArrayLibrary(np.ndarray, DTYPES, np.empty, None, None)
Arrays = tuple[Any, ...]


class Options(TypedDict, total=False):
    """How to compile. With no `target`, a call runs where its arrays are."""

    target: Literal["cpu", "reference", "cuda", "cuda-sim"] | None
    cpu: str
    threads: int
    gpu: str
    cache: bool


DEFAULTS: Options = {"target": None, "cpu": "", "threads": 0, "gpu": "", "cache": True}
_OPTION_KINDS = {
    "cpu": (str, 'the name of a processor, such as "x86-64-v3", or "" for this one'),
    "threads": (int, "an integer, or 0 for all"),
    "gpu": (str, 'the name of an architecture, such as "sm_90", or "" for that of the device'),
    "cache": (bool, "True or False"),
}


class Statistics(NamedTuple):
    compilations: int
    loads: int
    """Code that came from the disk cache instead."""
    seconds: float


class Kernel:
    """A spec, ready to call from any number of threads. See `load`, `compile` and `kernel`."""

    def __init__(self, text: str | bytes, name: str = "<spec>", **options: Unpack[Options]) -> None:
        _check_spec(text, name)
        options = _complete(options)
        target = options["target"]
        self._native = _core.Kernel(
            text if isinstance(text, bytes) else text.encode(errors="replace"),
            name.encode(errors="replace").decode(),
            None if target is None else TARGETS.index(target),
            options["cpu"],
            options["threads"],
            options["gpu"],
            options["cache"],
        )
        self.text = self._native.text()
        self._file = name
        self._options = options
        # All that it takes to make this kernel again, so that traced programs can be saved.
        self._key = json.dumps([self.text, name, options])
        self._derived: dict[object, list[Kernel]] = {}
        self._pairs: dict[tuple[int, ...], list[Kernel]] = {}

        inputs, results = self._native.inputs(), self._native.results()
        self.name = self._native.name()
        self.input_names = tuple(name for name, *_ in inputs)
        self.result_names = tuple(name for name, *_ in results)
        self._scalars = tuple(
            (i, is_float) for i, (_, is_float, rank, *_) in enumerate(inputs) if rank == 0
        )
        self._booleans = tuple(i for i, (*_, is_boolean) in enumerate(inputs) if is_boolean)
        self._float_inputs = tuple(i for i, (_, is_float, *_) in enumerate(inputs) if is_float)
        self._float_results = tuple(i for i, (_, is_float, *_) in enumerate(results) if is_float)
        self._updates = {each[3]: i for i, each in enumerate(results) if each[3] is not None}
        self._tuple: Any = _make_tuple_type(self.result_names)

        # A call by key runs the first of the kernels that share the key.
        first = _living.setdefault(self._key, self)
        self._twins = [] if first is self else [first]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns the result, or a named tuple of several, as arrays of the inputs' kind."""
        return self._pack(self._run(self._order(args, kwargs), ()))

    def into(self, /, **results: Any) -> Callable[..., Any]:
        """The same call, writing these results into your arrays.

        Give an input's array for the result that updates it, and the update is in place.
        """
        if unknown := results.keys() - set(self.result_names):
            raise TypeError(
                f"there is no result named '{min(unknown)}'; "
                f"the results are {', '.join(self.result_names)}"
            )
        for name, array in results.items():
            if isinstance(array, int | float):
                raise TypeError(f"the result {name} must be an array, not a number")
        given = tuple(results.get(name) for name in self.result_names)
        return lambda *args, **kwargs: self._pack(self._run(self._order(args, kwargs), given))

    def with_options(self, **options: Unpack[Options]) -> "Kernel":
        """The same spec, with some options changed."""
        return Kernel(self.text, self._file, **(self._options | options))

    def gradient(self, wrt: Sequence[str] = (), of: Sequence[str] = ()) -> "Kernel":
        """A kernel that also takes `d_<result>` and also gives `d_<input>`."""
        return self._derive("gradient", _as_names(wrt), _as_names(of))[0]

    def tangent(self, wrt: Sequence[str] = (), of: Sequence[str] = ()) -> "Kernel":
        """A kernel that also takes `t_<input>` and also gives `t_<result>`."""
        return self._derive("tangent", _as_names(wrt), _as_names(of))[0]

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Describes the code for such a call, its cost, and the tiles that it visits."""
        inputs = self._order(args, kwargs)
        front_end, inputs = self._prepare(inputs)
        if front_end is None:
            return self._native.explain(NUMPY, inputs)
        return str(front_end.explain(self, inputs))

    def show_mask(self, /, *args: Any, **kwargs: Any) -> MaskPicture:
        """Which scores the masks keep in such a call. It stores them all, so keep it small."""
        if "masks" not in self._derived:
            text = _core.isolate_masks(self.text)
            self._derived["masks"] = [Kernel(text, f"<masks of {self.name}>", **self._options)]
        (masks,) = self._derived["masks"]
        arrays = masks._run(self._order(args, kwargs), ())
        kept = [array != 0 for array in arrays]
        return MaskPicture(
            [name.partition("_")[2] for name in masks.result_names],
            [np.asarray(array.cpu() if hasattr(array, "cpu") else array) for array in kept],
        )

    def wait(self) -> None:
        """Waits for the last call on a GPU, and raises if an index in it was out of range.

        It does the same for each derived kernel, such as those that autograd runs.
        """
        errors = []
        for kernel in self._family():
            try:
                kernel._native.wait()
            except Error as error:
                errors.append(error)
        if errors:
            raise errors[0]

    @property
    def warnings(self) -> list[str]:
        """The compiler's warnings so far, for this kernel and those derived from it."""
        return [*dict.fromkeys(w for kernel in self._family() for w in kernel._native.warnings())]

    @property
    def statistics(self) -> Statistics:
        return Statistics(*self._native.statistics())

    def __repr__(self) -> str:
        inputs, results = ", ".join(self.input_names), ", ".join(self.result_names)
        return f"<attn.Kernel {self.name}({inputs}) -> ({results})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._key,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Kernel":
        return self

    def _family(self) -> Iterator["Kernel"]:
        """This kernel, and all that may run in its place."""
        yield self
        # The list is a copy, since other threads may derive meanwhile.
        for kernels in [self._twins, *self._derived.values()]:
            for kernel in kernels:
                yield from kernel._family()

    def _order(self, args: Arrays, kwargs: dict[str, Any]) -> Arrays:
        names = self.input_names
        if kwargs or len(args) != len(names):
            rest = [kwargs[name] for name in names[len(args) :] if name in kwargs]
            if len(rest) != len(kwargs) or len(args) + len(rest) != len(names):
                raise TypeError(self._describe_mistake(len(args), list(kwargs)))
            args = (*args, *rest)
        for i, is_float in self._scalars:
            value = args[i]
            if isinstance(value, np.generic) or (is_float and type(value) is int):
                value = value.item() if isinstance(value, np.generic) else value
                args = (*args[:i], float(value) if is_float else value, *args[i + 1 :])
        return args

    def _describe_mistake(self, positional: int, keywords: list[str]) -> str:
        names = self.input_names
        for keyword in keywords:
            if keyword in self.result_names and keyword not in names:
                return f"{keyword} is a result; to write it, call kernel.into({keyword}=array)(...)"
            if keyword in DEFAULTS and keyword not in names:
                return f"{keyword} is an option; set it with kernel.with_options({keyword}=...)"
        return f"{_find_mistake(names, positional, keywords)}; the inputs are {', '.join(names)}"

    def _prepare(self, inputs: Arrays) -> tuple[Any, Arrays]:
        """The module for these arrays, or None for NumPy's, and the inputs as it takes them.

        It imports no library anew.
        """
        front_end = None
        for value in inputs:
            if type(value) is np.ndarray:
                continue
            if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
                import attn._torch_op

                return attn._torch_op, inputs  # It converts booleans only once it has values.
            if "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array):
                import attn._jax_call

                front_end = attn._jax_call
                self._check_values(inputs)
                break
            if not isinstance(value, (int, float)):
                self._check_values(inputs)
        for i in self._booleans:
            if getattr(inputs[i], "dtype", None) is not _BOOL:
                inputs = self._replace_with_booleans(inputs, i)
        return front_end, inputs

    def _replace_with_booleans(self, inputs: Arrays, i: int, check: bool = True) -> Arrays:
        return (*inputs[:i], as_booleans(self.input_names[i], inputs[i], check), *inputs[i + 1 :])

    def _check_values(self, inputs: Arrays) -> None:
        """Refuses None, and NumPy's masked arrays, whose memory is not their value."""
        masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
        for name, value in zip(self.input_names, inputs, strict=True):
            if value is None:
                raise TypeError(
                    f"{name} must be a {_name_array_type(inputs)} or a number, not None; "
                    "no input is optional, so pass one or write a kernel without it"
                )
            if isinstance(value, masked):
                raise TypeError(f"{name} is a masked array; pass {name}.filled(...) instead")

    def _run(self, inputs: Arrays, given: Arrays) -> Sequence[Any]:
        front_end, inputs = self._prepare(inputs)
        if front_end is None:
            return self._native.call(NUMPY, inputs, given)
        results: Sequence[Any] = front_end.call(self, inputs, given)
        return results

    def _pack(self, results: Sequence[Any]) -> Any:
        return results[0] if len(results) == 1 else self._tuple(*results)

    def _derive(self, kind: str, wrt: tuple[str, ...], of: tuple[str, ...]) -> list["Kernel"]:
        if (kind, wrt, of) not in self._derived:
            self._derived[kind, wrt, of] = [
                Kernel(text, f"<derivative of {self.name}>", **self._options)
                for text in getattr(self._native, kind)(wrt, of)
            ]
        return self._derived[kind, wrt, of]

    def _training_pair(self, wrt: Sequence[int]) -> list["Kernel"]:
        """Forward gives the results and residuals. Backward takes the inputs, the residuals and
        the gradients of the float results, and gives those of the inputs at `wrt`."""
        key = tuple(wrt)
        if key not in self._pairs:
            names = tuple(self.input_names[i] for i in wrt)
            self._pairs[key] = self._derive("training_pair", names, ())
        return self._pairs[key]


def compile(text: str, *, name: str = "<spec>", **options: Unpack[Options]) -> Kernel:
    """Parses and verifies a spec. `name` is the file name that messages show."""
    return Kernel(text, name, **options)


def load(path: str | os.PathLike[str], **options: Unpack[Options]) -> Kernel:
    """Parses and verifies the spec in a file."""
    if isinstance(path, str) and "attn.graph @" in path:
        raise Error("attn.load takes the path of a file; for the text of a spec, use attn.compile")
    with open(path, "rb") as file:
        return Kernel(file.read(_core._MAX_SPEC_BYTES + 1), os.fsdecode(path), **options)


_living: weakref.WeakValueDictionary[str, Kernel] = weakref.WeakValueDictionary()


def find_kernel(key: str) -> Kernel:
    """The kernel with this key, for a traced program, which may outlive its kernels."""
    return _living.get(key) or _restore_and_keep(key)


def _restore(key: str) -> Kernel:
    text, name, options = json.loads(key)
    return _living.get(key) or Kernel(text, name, **options)


# Nothing else owns these kernels, and the next call should not compile them again.
_restore_and_keep = functools.lru_cache(maxsize=256)(_restore)


def _check_spec(text: object, name: object) -> None:
    if isinstance(text, os.PathLike) or (
        isinstance(text, str)
        and "attn.graph" not in text
        and (text.endswith(".mlir") or os.path.isfile(text))
    ):
        raise Error(f"attn.compile takes the text of a spec; for the file {text}, use attn.load")
    if not isinstance(text, str | bytes):
        cure = "; to make a kernel of a function, use attn.kernel" if callable(text) else ""
        raise TypeError(f"a spec must be a string, not {type(text).__name__}{cure}")
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")


def _complete(options: Options) -> Options:
    """Checks the options, and adds the defaults of the others."""
    if unknown := options.keys() - DEFAULTS.keys():
        raise TypeError(
            f"there is no option '{min(unknown)}'; the options are {', '.join(DEFAULTS)}"
        )
    complete: Any = DEFAULTS | options
    for name, (kind, meaning) in _OPTION_KINDS.items():
        if isinstance(complete[name], np.generic):
            complete[name] = complete[name].item()
        if not isinstance(complete[name], kind):
            raise TypeError(f"{name} must be {meaning}, not {complete[name]!r}")
    if (target := complete["target"]) not in (None, *TARGETS):
        raise Error(f"there is no target {target!r}; the targets are {', '.join(TARGETS)}")
    return cast(Options, complete)


@functools.cache
def _make_tuple_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Results", names, rename=True)


def _as_names(names: Sequence[str]) -> tuple[str, ...]:
    each = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    if wrong := [name for name in each if not isinstance(name, str)]:
        raise TypeError(f"wrt and of take names, such as ['q', 'k'], not {type(wrong[0]).__name__}")
    return each


def _find_mistake(names: tuple[str, ...], positional: int, keywords: list[str]) -> str:
    for keyword in keywords:
        if keyword not in names:
            return f"there is no input named '{keyword}'"
        if keyword in names[:positional]:
            return f"the input {keyword} was given twice"
    missing = [name for name in names[positional:] if name not in keywords]
    return f"the input {missing[0]} is missing" if missing else f"{positional} inputs were given"


def _name_array_type(inputs: Arrays) -> str:
    for module, name in (("torch", "Tensor"), ("jax", "Array")):
        array_type = getattr(sys.modules.get(module), name, ())
        if any(isinstance(value, array_type) for value in inputs):
            return f"{module}.{name}"
    return "numpy.ndarray"
