"""ProbLog's arithmetic, with its own results. Each name ends in its arity."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any


def _shifted(number: int, places: int) -> int:
    if number and places > 2**16:
        raise OverflowError
    return number << places


_OF_MATH = "exp log log10 sqrt gamma lgamma erf erfc sin cos tan asin acos atan sinh cosh tanh"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"{name}/1": getattr(math, name) for name in f"{_OF_MATH} asinh acosh atanh floor".split()},
    **dict.fromkeys(("integer/1", "truncate/1", "float_integer_part/1"), int),
    **dict.fromkeys(("mod/2", "rem/2"), operator.mod),
    **dict.fromkeys(("xor/2", "#/2", "></2"), operator.xor),
    **dict.fromkeys(("atan/2", "atan2/2"), math.atan2),
    "pi/0": lambda: math.pi,
    "e/0": lambda: math.e,
    "epsilon/0": lambda: sys.float_info.epsilon,
    "inf/0": lambda: math.inf,
    "+/1": operator.pos,
    "-/1": operator.neg,
    "\\/1": operator.invert,
    "abs/1": abs,
    "sign/1": lambda x: (x > 0) - (x < 0),
    "float/1": float,
    "float_fractional_part/1": lambda x: x - int(x),
    "ceiling/1": math.ceil,
    "round/1": round,
    "+/2": operator.add,
    "-/2": operator.sub,
    "*/2": operator.mul,
    "//2": operator.truediv,
    "///2": operator.floordiv,
    "div/2": lambda a, b: (a - a % b) // b,
    "min/2": min,
    "max/2": max,
    "exp/2": math.pow,
    "/\\/2": operator.and_,
    "\\//2": operator.or_,
    "<</2": _shifted,
    ">>/2": operator.rshift,
}
