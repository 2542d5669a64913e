"""The options in square brackets, such as `[weight = 2]`, and the values that each may have."""

from __future__ import annotations

from typing import NamedTuple

from contreason.diagnostics import InputError, suggest
from contreason.language import syntax as ast

MAX_LAYER_WIDTH = 8192


class Option(NamedTuple):
    name: ast.Name
    numbers: tuple[ast.Value, ...]
    is_range: bool


def by_name(options: tuple[Option, ...] | None, *allowed: str) -> dict[str, Option]:
    chosen: dict[str, Option] = {}
    for option in options or ():
        name = option.name
        if name.text not in allowed:
            hint = suggest(name.text, allowed) or f"allowed here: {', '.join(allowed)}"
            raise InputError(f"unknown option '{name.text}'", name.span, hint)
        if name.text in chosen:
            raise InputError(f"'{name.text}' is given twice", name.span)
        chosen[name.text] = option
    return chosen


def _numbers(option: Option, least: float, most: float, rule: str) -> list[float]:
    for number in option.numbers:
        if isinstance(number.value, str) or not least <= number.value <= most:
            raise InputError(rule, number.span)
    return [float(number.value) for number in option.numbers]


def _one_number(option: Option, least: float, most: float, rule: str) -> float:
    numbers = _numbers(option, least, most, rule)
    if len(numbers) != 1:
        raise InputError(rule, option.name.span)
    return numbers[0]


def weight(option: Option) -> float:
    return _one_number(option, 1e-12, 1e6, "a weight is one number above 0, at most a million")


def scale(option: Option) -> float:
    return _one_number(option, 1e-30, 1e30, "a scale is one number above 0")


def unit(option: Option) -> str:
    if len(option.numbers) != 1 or not isinstance(name := option.numbers[0].value, str):
        raise InputError('a unit is one name, such as kg or "m/s"', option.name.span)
    return name


def exponent(option: Option | None) -> ast.Exponent | None:
    if option is None:
        return None
    rule = "p is a number from 1 to 1000, or a schedule such as 1..6"
    numbers = _numbers(option, 1, 1000, rule)
    if len(numbers) != 1 and not option.is_range:
        raise InputError(rule, option.name.span)
    return ast.Exponent(numbers[0], numbers[-1])


def layer_sizes(option: Option) -> tuple[int, ...]:
    rule = f"hidden lists layer widths from 1 to {MAX_LAYER_WIDTH}, such as (32, 32)"
    numbers = _numbers(option, 1, MAX_LAYER_WIDTH, rule)
    if option.is_range or not all(number.is_integer() for number in numbers):
        raise InputError(rule, option.name.span)
    return tuple(map(int, numbers))
