"""What the operators of a term mean: exactly on single numbers, and on arrays of floats."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.printer import show

Number = int | Fraction
Operation = ast.Arithmetic | ast.Call | ast.Series

BUILT_IN = {"abs": (1, 1), "min": (2, None), "max": (2, None), "distance": (2, 2)}
"""The least and the most arguments of each built-in function."""

UNDEFINED = "undefined"
"""A function that no file can write: 1 where its argument has no value, though its operands do."""

MAX_BITS = 4096
"""Of a number that a definition calculates, or that a range or an index does."""

_LEARNED = " for some values of what is learned"
_RING = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def name_of(operation: Operation) -> str:
    if isinstance(operation, ast.Series):
        return "+"
    return operation.operator if isinstance(operation, ast.Arithmetic) else operation.function


def exact(number: Any) -> Number:
    """A float as the decimal that is written for it, so that 0.1 + 0.2 = 0.3."""
    if isinstance(number, int | np.integer):
        return int(number)
    fraction = number if isinstance(number, Fraction) else Fraction(repr(float(number)))
    return fraction.numerator if fraction.denominator == 1 else fraction


def undefined(operation: ast.Term, operands: Sequence[float], case: str = "") -> InputError:
    """The error for an operation that has no finite value on these operands."""
    sign = operation.operator if isinstance(operation, ast.Arithmetic) else None
    if (sign == "/" and operands[1] == 0) or (sign == "^" and operands[0] == 0):
        zero = ast.children(operation)[sign == "/"]
        if isinstance(zero, ast.Value):
            return InputError("division by zero", operation.span)
        hint = f"multiply it out, or guard the rule: if the data gives it, with {show(zero)} != 0"
        return InputError(f"division by zero: '{show(zero)}' is 0{case}", operation.span, hint)
    if sign == "^" and operands[0] < 0 and operands[1] % 1:
        message = f"'{show(operation)}' is no real number{case}: its base is negative"
        return InputError(message, operation.span, "take abs(...) of it, or guard the rule")
    return InputError(f"'{show(operation)}' is not finite{case}", operation.span)


def bits(number: Number) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def exactly(operation: Operation, left: Any, right: Any = None, case: str = _LEARNED) -> Number:
    """Of one or two operands. Only a power with a fractional or a large exponent is rounded."""
    match name := name_of(operation):
        case "abs":
            return exact(abs(left))
        case "distance":
            return exact(abs(left - right))
        case "min" | "max":
            return exact((min if name == "min" else max)(left, right))
        case "/" | "^":
            is_huge = max(abs(left), abs(right)) > sys.float_info.max
            if is_huge or not np.isfinite(rounded := _partial(name, float(left), float(right))):
                raise undefined(operation, (left, right), case)
            if name == "/":
                return exact(Fraction(left) / right)
            is_whole = isinstance(right, int) and abs(right) <= 1024
            is_whole = is_whole and abs(right) * bits(exact(left)) <= 2**16
            return exact(Fraction(left) ** right if is_whole else rounded)
    return exact(_RING[name](left, right))


def calculated(term: ast.Term, leaf: Callable[[ast.Term], Any]) -> Any:
    """On arrays that broadcast together. A vector is a tuple of them, and no value is NaN.

    Args:
        term: Of any kind.
        leaf: Gives the value of each part that is no operation or vector.
    """
    if isinstance(term, ast.Vector) or (isinstance(term, ast.Point) and term.arguments):
        return tuple(part for one in term.arguments for part in _parts(calculated(one, leaf)))
    if not isinstance(term, Operation):
        return leaf(term)
    name, operands = name_of(term), [calculated(part, leaf) for part in ast.children(term)]  # type: ignore[arg-type]
    if name == UNDEFINED:
        given = (calculated(part, leaf) for part in ast.children(term.arguments[0]))  # type: ignore[arg-type, union-attr]
        return 1 * (reduce(np.logical_and, map(is_finite, given)) & ~is_finite(operands[0]))
    with np.errstate(all="ignore"):
        if name == "distance":
            pairs = zip(*map(_parts, operands), strict=True)
            return np.sqrt(sum(np.square(np.asarray(a - b, float)) for a, b in pairs))
        if not any(isinstance(operand, tuple) for operand in operands):
            return _on_arrays(name, operands)
        width = max(len(_parts(operand)) for operand in operands)
        spread = (_parts(o) if len(_parts(o)) == width else _parts(o) * width for o in operands)
        return tuple(_on_arrays(name, some) for some in zip(*spread, strict=True))


def is_finite(value: Any) -> Any:
    """Of what `calculated` gives. Whole numbers of any size are."""
    parts = (np.asarray(part) for part in _parts(value))
    tests = (np.isfinite(p) if p.dtype.kind == "f" else np.asarray(p == p) for p in parts)
    return reduce(np.logical_and, tests)


def _parts(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _on_arrays(name: str, operands: Sequence[Any]) -> Any:
    if name in _RING:
        return reduce(_RING[name], operands)
    floats = [np.asarray(operand, float) for operand in operands]
    if name in ("/", "^"):
        return _partial(name, *floats)
    if name == "abs":
        return np.abs(floats[0])
    return reduce(np.minimum if name == "min" else np.maximum, floats)


def _partial(name: str, left: Any, right: Any) -> Any:
    with np.errstate(all="ignore"):
        result = (np.divide if name == "/" else np.power)(left, right)
        return np.where(np.isfinite(result) & ~np.isnan(left + right), result, np.nan)
