"""What a definition's variables hold, how two are unified, and the tests between them.

A listed individual is its name, or the number that names it. A row of a table is its index.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from contreason.knowledge.definitions.functions import FUNCTIONS
from contreason.language.arithmetic import MAX_BITS
from contreason.language.evaluation import COMPARISONS

Value = Any
Values = tuple[Value, ...]


class Free:
    """An unbound variable. Places that must be equal hold the same one."""

    __slots__ = ()


@cache
def free(number: int) -> Free:
    return Free()


class Real(float):
    """A number with a decimal point, which is another individual than the whole number."""

    def __eq__(self, other: object) -> bool:
        return type(other) is Real and float(self) == float(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


class Calculation(NamedTuple):
    """Each operand is a further calculation, or the slot that holds its value."""

    operator: str
    operands: tuple[Operand, ...]


Operand = int | Calculation


class UnboundError(Exception):
    """Its argument is the slot."""


class NotANumberError(Exception):
    """Its argument is the value."""


def named(name: str) -> Value:
    if re.fullmatch("0|-?[1-9][0-9]{0,999}", name):
        return int(name)
    is_real = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?", name) and repr(float(name)) == name
    return Real(name) if is_real else name


def pattern_of(env: Values, slots: Iterable[int]) -> Values:
    """The values in these slots, with unbound ones numbered in their order."""
    values = tuple([env[slot] for slot in slots])
    if Free not in map(type, values):
        return values
    numbers: dict[Free, int] = {}
    return tuple(
        [free(numbers.setdefault(v, len(numbers))) if type(v) is Free else v for v in values]
    )


def unified(env: Values, slots: Sequence[int], pattern: Values) -> Values | None:
    """`env` with the pattern's values in these slots, or `None` if they differ."""
    firsts: dict[Free, int] = {}
    for slot, wanted in zip(slots, pattern, strict=True):
        held = env[slot]
        if type(wanted) is Free:
            wanted = env[firsts.setdefault(wanted, slot)]
        if held is wanted:
            continue
        if type(held) is Free:
            env = tuple([wanted if value is held else value for value in env])
        elif type(wanted) is Free:
            env = tuple([held if value is wanted else value for value in env])
        elif held != wanted:
            return None
    return env


def slots_in(operand: Operand) -> list[int]:
    if isinstance(operand, int):
        return [operand]
    return [slot for part in operand.operands for slot in slots_in(part)]


def number(operand: Operand, env: Values) -> int | float:
    if isinstance(operand, Calculation):
        result: int | float = OPERATORS[operand.operator](
            *(number(o, env) for o in operand.operands)
        )
        if isinstance(result, int) and result.bit_length() > MAX_BITS:
            raise OverflowError
        return result
    value = env[operand]
    if type(value) is Free:
        raise UnboundError(operand)
    if isinstance(value, str):
        raise NotANumberError(value)
    return value if isinstance(value, int) else float(value)


def solutions(test: str, operands: Sequence[Operand], env: Values) -> Iterable[Values]:
    """`env` as each way to pass the test leaves it."""
    first: Any = operands[0]
    second: Any = operands[1]
    results: Iterable[Value]
    match test:
        case "=":
            found = unified(env, (first, second), (free(0), free(0)))
            return [] if found is None else [found]
        case "\\=":
            return [] if solutions("=", operands, env) else [env]
        case "==" | "\\==":
            return [env] if (env[first] == env[second]) == (test == "==") else []
        case "is":
            result = number(second, env)
            results = [result if isinstance(result, int) else Real(result)]
        case "between":
            low, high = number(second, env), number(operands[2], env)
            results = range(int(low), int(high) + 1)
            if type(env[first]) is not Free:
                results = [env[first]] if type(env[first]) is int and env[first] in results else []
        case _:
            holds = COMPARISONS[test.replace("=:=", "=")](number(first, env), number(second, env))
            return [env] if holds else []
    return filter(None, (unified(env, (first,), (result,)) for result in results))


def _power(base: float, exponent: float) -> Any:
    if isinstance(base, int) and abs(base) > 1 and exponent * base.bit_length() > 2 * MAX_BITS:
        raise OverflowError
    if isinstance(result := base**exponent, complex):
        raise ValueError
    return result


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if a % b else a // b,
    "^": _power,
    "abs": abs,
    "min": min,
    "max": max,
    "^/2": _power,
    **FUNCTIONS,
}
