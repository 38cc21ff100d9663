"""The DSL's values and sizes, and the operators and functions that work on each element."""

import functools
import operator
import sys
from collections.abc import Callable
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args

import numpy as np

from attn import _core

DType = Literal["f32", "bf16", "f16", "f64", "bool", "i8", "u8", "i32", "i64"]


def find_caller() -> tuple[str, int]:
    """The nearest line outside this package, which is where messages point."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in ("attn._dsl", "attn._values"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def number_type(dtype: DType) -> int:
    names = get_args(DType)
    if dtype not in names:
        raise _core.Error(f"there is no type '{dtype}'; the types are {', '.join(names)}")
    return names.index(dtype)


def unwrap(value: "Operand") -> _core.Value:
    if isinstance(value, Value):
        return value._native
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float):
        raise TypeError(
            f"expected a value of the kernel or a number, not {type(value).__name__}; "
            "arrays can only come in as inputs"
        )
    if isinstance(number, int) and not -(1 << 63) <= number < 1 << 63:
        raise _core.Error(f"{number} does not fit in 64 bits")
    return _core.Value(number)


def unwrap_size(size: "Extent") -> _core.Size:
    return size._size if isinstance(size, Size) else _core.Size(operator.index(size))


def apply(spelling: str, *operands: "Operand") -> "Value":
    return Value(_core.pointwise(spelling, [unwrap(operand) for operand in operands]))


def _binary(spelling: str, logical: str = "") -> tuple["Operator", "Operator"]:
    """An operator and its reflection. `logical` is its spelling between booleans."""

    def forward(a: "Operand", b: "Operand") -> "Value":
        is_logical = logical and unwrap(a).is_boolean() and unwrap(b).is_boolean()
        return apply(logical if is_logical else spelling, a, b)

    return forward, lambda a, b: forward(b, a)


# The operators that NumPy's scalars hand to `Value.__array_ufunc__`.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "not_equal": operator.ne,
}

# What to write for the methods and functions of other libraries' arrays.
_CURES = {
    "attn.einsum": "matmul dot bmm tensordot",
    "attn.rearrange": "T mT transpose swapaxes permute reshape view flatten squeeze unsqueeze",
    "attn.reduce": "sum mean max amax",
    "attn.scan": "cumsum cummax",
    "attn.mask": "masked_fill masked_fill_ tril triu",
    "attn.cast": "astype to float half bfloat16 double",
    "attn.concat": "cat concatenate",
    "attn.minimum and attn.maximum": "clip clamp",
    "attn.stop_gradient": "detach",
    "x.shape": "size",
}


def _suggest(name: str) -> str:
    if name in sys.modules["attn"].__all__:
        return f"use attn.{name}"
    cures = (f"use {cure}" for cure, names in _CURES.items() if name in names.split())
    return next(cures, "use attn's own functions")


def _refuse_function(library: str, function: Any) -> NoReturn:
    name = getattr(function, "__name__", "")
    raise TypeError(f"{library}'s {name} cannot take a value of a kernel; {_suggest(name)}")


class Value:
    """A tensor, or inside a lambda one number. Operators broadcast as in NumPy."""

    def __init__(self, native: _core.Value) -> None:
        self._native = native

    @property
    def shape(self) -> tuple["Size", ...]:
        return tuple(Size(size) for size in self._native.shape())

    @property
    def ndim(self) -> int:
        return len(self._native.shape())

    def named(self, name: str) -> "Value":
        """The same tensor, called `name` in messages and in the kernel's text."""
        return Value(self._native.named(name))

    def __getitem__(self, subscripts: "Operand | tuple[Operand, ...]") -> "Value":
        """The element at these subscripts. A tensor as a subscript gathers."""
        each = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        if any(isinstance(one, slice | NoneType | EllipsisType) for one in each):
            raise TypeError("give a subscript for each axis, or use attn.slice or attn.rearrange")
        return Value(self._native.at([unwrap(one) for one in each]))

    __add__, __radd__ = _binary("+")
    __sub__, __rsub__ = _binary("-")
    __mul__, __rmul__ = _binary("*")
    __truediv__, __rtruediv__ = _binary("/")
    __floordiv__, __rfloordiv__ = _binary("div")
    __mod__, __rmod__ = _binary("mod")
    __pow__, __rpow__ = _binary("pow")
    __lshift__, __rlshift__ = _binary("shl")
    __rshift__, __rrshift__ = _binary("shr")
    __and__, __rand__ = _binary("bitand", "and")
    __or__, __ror__ = _binary("bitor", "or")
    __xor__, __rxor__ = _binary("bitxor", "<>")
    __lt__, __gt__ = _binary("<")
    __le__, __ge__ = _binary("<=")

    def __eq__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return apply("==", self, other)

    def __ne__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return apply("<>", self, other)

    def __neg__(self) -> "Value":
        return apply("-", self)

    def __abs__(self) -> "Value":
        return apply("abs", self)

    def __invert__(self) -> "Value":
        return apply("not", self) if self._native.is_boolean() else apply("bitxor", self, -1)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a value is not known until the kernel runs; for and, or, not, if, max and a < b < c, "
            "write &, |, ~, attn.where, attn.maximum and (a < b) & (b < c)"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a value or a size is not known until the kernel runs; for float(x), math.sqrt and the "
            'like, write attn.cast(x, "f32"), attn.sqrt and so on'
        )

    def __index__(self) -> NoReturn:
        raise TypeError(
            "a value or a size is not a Python integer, since it is not known until the kernel "
            'runs; for int(x) write attn.cast(x, "i64"), and for a loop or a range, attn.map'
        )

    def __round__(self, digits: object = None) -> NoReturn:
        raise TypeError("a value is not known until the kernel runs; write attn.round(x)")

    def __len__(self) -> NoReturn:
        raise TypeError("a value's length is not known until the kernel runs; write x.shape[0]")

    def __matmul__(self, other: object) -> NoReturn:
        raise TypeError('a value has no @; name the axes, as in attn.einsum("qd,td->qt", q, k)')

    __rmatmul__ = __matmul__

    def __setitem__(self, subscripts: object, value: object) -> NoReturn:
        raise TypeError("a value cannot be changed; attn.update, attn.mask and attn.where make one")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in _OPERATORS:
            _refuse_function("NumPy", ufunc)
        first, second = (
            x.item() if isinstance(x, np.generic | np.ndarray) and x.ndim == 0 else x
            for x in operands
        )
        unwrap(first)  # An array would hand the operator back.
        return _OPERATORS[ufunc.__name__](first, second)

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        _refuse_function("NumPy", function)

    @classmethod
    def __torch_function__(cls, function: Any, *_: Any, **__: Any) -> NoReturn:
        _refuse_function("PyTorch", function)

    # A type checker should still find a wrong name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"a value of a kernel has no '{name}'; {_suggest(name)}")

    def __iter__(self) -> NoReturn:
        raise TypeError("a value cannot be iterated, since its size is not known")

    def __repr__(self) -> str:
        return f"<attn.Value [{', '.join(map(repr, self.shape))}]>"


Operand = Value | float
Operator = Callable[[Operand, Operand], Value]


def _on_sizes(
    formula: Callable[[_core.Size, _core.Size], _core.Size], otherwise: Operator
) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """An operator that keeps sizes as sizes, and its reflection."""

    def forward(a: Operand, b: Operand) -> Value:
        if isinstance(a, Size | int) and isinstance(b, Size | int):
            return Size(formula(unwrap_size(a), unwrap_size(b)))
        return otherwise(a, b)

    return forward, lambda a, b: forward(b, a)


class Size(Value):
    """The extent of an axis. With sizes and integers, + - * and // give sizes again."""

    def __init__(self, size: _core.Size) -> None:
        super().__init__(_core.Value(size))
        self._size = size

    __add__, __radd__ = _on_sizes(_core.Size.add, Value.__add__)
    __sub__, __rsub__ = _on_sizes(_core.Size.subtract, Value.__sub__)
    __mul__, __rmul__ = _on_sizes(_core.Size.multiply, Value.__mul__)
    __floordiv__, __rfloordiv__ = _on_sizes(_core.Size.floordiv, Value.__floordiv__)

    def __repr__(self) -> str:
        return self._size.text()


Extent = Size | int


def exact_div(a: Extent, b: Extent) -> Size:
    """A division of sizes. A call for which it leaves a remainder is refused."""
    return Size(unwrap_size(a).divide(unwrap_size(b)))


def ceildiv(a: Extent, b: Extent) -> Size:
    return Size(unwrap_size(a).ceildiv(unwrap_size(b)))


def ceillog2(a: Extent) -> Size:
    return Size(unwrap_size(a).ceillog2())


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """Reads only the side that it chooses."""
    return apply("if", condition, a, b)


def cast(x: Operand, dtype: DType) -> Value:
    """Rounds or saturates to `dtype`. "f64" computes in double precision."""
    return Value(_core.cast(unwrap(x), number_type(dtype)))


def _unary(spelling: str) -> Callable[[Operand], Value]:
    return functools.partial(apply, spelling)


minimum = _on_sizes(_core.Size.min, _binary("min")[0])[0]
maximum = _on_sizes(_core.Size.max, _binary("max")[0])[0]
pow = _binary("pow")[0]
abs = _unary("abs")
cos = _unary("cos")
erf = _unary("erf")
present = _unary("present")
exp = _unary("exp")
floor = _unary("floor")
log = _unary("log")
log1p = _unary("log1p")
relu = _unary("relu")
round = _unary("round")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sin = _unary("sin")
sqrt = _unary("sqrt")
tanh = _unary("tanh")
