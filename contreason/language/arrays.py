"""An array of inputs declares one individual for each index, with a name such as `cell[1][2]`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.arithmetic import MAX_BITS, Number, bits, exact, exactly


def element_name(array: str, indices: Iterable[Number]) -> str:
    return array + "".join(f"[{index}]" for index in indices)


def indices_of(array: str, names: Iterable[str]) -> list[list[int]]:
    """For each dimension, the indices that the array has among these names."""
    pattern = re.compile(re.escape(array) + r"(\[-?[0-9]{1,100}\])+")
    found = (name[len(array) + 1 : -1].split("][") for name in names if pattern.fullmatch(name))
    return [sorted(set(map(int, dimension))) for dimension in zip(*found, strict=False)]


def named(element: ast.Element) -> ast.Name | ast.Element:
    """Its name, once all its indices are numbers."""
    indices = [index for index in map(constant, element.arguments) if index is not None]
    if len(indices) < len(element.arguments):
        return element
    return ast.Name(element_name(element.array, indices), span=element.span, element=element)


def constant(term: ast.Term) -> Number | None:
    """The value of arithmetic on numbers alone."""
    if isinstance(term, ast.Value) and not isinstance(term.value, str):
        return exact(term.value)
    if not isinstance(term, ast.Arithmetic):
        return None
    left, right = constant(term.left), constant(term.right)
    if left is None or right is None:
        return None
    if abs(value := exactly(term, left, right, "")) >= 2**MAX_BITS:
        raise InputError(f"this gives a number of more than {MAX_BITS:,} bits", term.span)
    return value if bits(value) <= MAX_BITS else exact(round(value, 400))
