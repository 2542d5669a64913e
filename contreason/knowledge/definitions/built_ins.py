"""ProbLog's built-in predicates. Those that a `.fol` file has too are in `values`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from contreason.diagnostics import InputError, Span
from contreason.knowledge.definitions.values import (
    Free,
    Operand,
    Real,
    UnboundError,
    Value,
    Values,
    number,
    solutions,
    unified,
)
from contreason.language.arithmetic import MAX_BITS
from contreason.language.evaluation import COMPARISONS
from contreason.language.prolog.goals import DECIMALS
from contreason.language.prolog.linking import UNKNOWN
from contreason.language.prolog.names import spelling_of

_RESPELLED = {"=<": "<=", "=\\=": "!="}


def _is_atom(value: Value) -> bool:
    return isinstance(value, str) and not value.startswith('"')


_TYPES: dict[str, Callable[[Value], bool]] = {
    "var": lambda value: type(value) is Free,
    **dict.fromkeys(("nonvar", "ground", "primitive"), lambda value: type(value) is not Free),
    **dict.fromkeys(("atom", "callable"), _is_atom),
    **dict.fromkeys(("compound", "is_list", "rational", "dbreference"), lambda _: False),
    "simple": lambda _: True,
    "atomic": lambda value: _is_atom(value) or isinstance(value, int | float),
    "number": lambda value: isinstance(value, int | float),
    "integer": lambda value: isinstance(value, int),
    "float": lambda value: isinstance(value, float),
}


def prolog_solutions(
    test: str, operands: Sequence[Operand], env: Values, span: Span | None
) -> Iterable[Values]:
    """As `values.solutions`, for a test as a `.pl` file writes it."""
    slots: Any = operands
    if test == "is":
        result = number(operands[1], env)
        if not (isinstance(result, int) or math.isfinite(result)):
            raise ValueError
        stored = result if isinstance(result, int) else Real(round(result, DECIMALS))
        return _bound(env, slots[0], [stored])
    if test in _TYPES:
        return [env] if _TYPES[test](env[slots[0]]) else []
    if test.startswith("@"):
        left, right = (_standard_order(env, slot) for slot in slots)
        return [env] if COMPARISONS[_RESPELLED.get(test[1:], test[1:])](left, right) else []
    if test == "compare":
        left, right = (_standard_order(env, slot) for slot in slots[1:])
        sign = "<" if left < right else ">" if left > right else "="
        if type(given := env[slots[0]]) is not Free and str(given).strip("'") not in (*"<=>",):
            raise InputError(f"compare/3 starts with <, = or >, not {given}", span)
        # ProbLog gives the sign in quotes.
        return [env] if given == sign else _bound(env, slots[0], [f"'{sign}'"])
    if test == "error":
        parts = ("_" if type(env[slot]) is Free else str(env[slot]) for slot in slots)
        raise InputError("".join(part.strip("'\"") for part in parts), span)
    if test in ("between", "succ", "plus"):
        return _counted(test, slots, env, span)
    if test == UNKNOWN:
        raise InputError(env[slots[0]], span, env[slots[1]])
    return solutions(_RESPELLED.get(test, test), operands, env)


def _counted(test: str, slots: Sequence[int], env: Values, span: Span | None) -> Iterable[Values]:
    """All but one of the arguments are whole numbers."""
    values = [env[slot] for slot in slots]
    unbound = [place for place, value in enumerate(values) if type(value) is Free]
    for value in values:
        if type(value) not in (int, Free):
            raise InputError(f"{test}/{len(slots)} takes whole numbers, not {value}", span)
    if unbound[1:] or (test == "between" and unbound not in ([], [2])):
        raise UnboundError(slots[unbound[0]])
    if test == "between":
        span_of = range(values[0], values[1] + 1)
        return _bound(env, slots[2], span_of) if unbound else [env] * (values[2] in span_of)
    *terms, total = values if test == "plus" else (values[0], 1, values[1])
    known = sum(term for term in terms if type(term) is int)
    place = unbound[0] if unbound else len(slots) - 1
    if known.bit_length() > MAX_BITS:
        raise OverflowError
    return _bound(env, slots[place], [known if place == len(slots) - 1 else total - known])


def _bound(env: Values, slot: int, values: Iterable[Value]) -> Iterable[Values]:
    return filter(None, (unified(env, (slot,), (value,)) for value in values))


def _standard_order(env: Values, slot: int) -> tuple[int, Any, bool]:
    """Numbers come first, then strings, then atoms."""
    if type(value := env[slot]) is Free:
        raise UnboundError(slot)
    if isinstance(value, str):
        return 1 + _is_atom(value), spelling_of(value), False
    return 0, value if type(value) is int else float(value), type(value) is int
