"""What a declaration says of real numbers: a function's width and labels, and real arguments."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from contreason.diagnostics import InputError
from contreason.knowledge.base import Domain, Symbol
from contreason.knowledge.loading.rows.where import having_columns
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.declarations import SymbolDeclaration
from contreason.tables.labels import UNKNOWN, read_quantities

MAX_WIDTH = 8192
_SPACE = re.compile(r"(?:R|ℝ|Real)(?:\^([0-9.eE+-]+)|([²³]))?")


def space_named(name: ast.Name, domains: Collection[str] = ()) -> int | None:
    """The dimensions of `R` or `R^2`. A domain of that name hides it."""
    if name.text in domains or not (found := _SPACE.fullmatch(name.text)):
        return None
    digits = found[1] or {"²": "2", "³": "3", None: "1"}[found[2]]
    if not digits.isdigit() or not 1 <= int(digits) <= MAX_WIDTH:
        raise InputError(f"a vector has from 1 to {MAX_WIDTH} numbers", name.span)
    return int(digits)


def declared_width(declaration: SymbolDeclaration) -> int | None:
    """Of a function's values, and `None` for any other symbol."""
    space, span = declaration.space, declaration.span
    if declaration.kind != "function":
        if space is not None:
            hint = "write 'in 0..9' or 'in {red, green}'; for real numbers, declare a 'function'"
            raise InputError(f"'{space.text}' is no set of values", space.span, hint)
        if declaration.scale or declaration.unit:
            raise InputError("only a function has a scale or a unit", span)
        return None
    if declaration.values is not None:
        hint = "for a finite set, declare a 'concept'; for bounds, write a rule"
        raise InputError("a function's values are real numbers", span, hint)
    if space is not None and space_named(space) is None:
        raise InputError("a function's values are in R, or in R^2, R^3 and so on", space.span)
    titles = label_columns(declaration.source) if declaration.source else []
    width = (space and space_named(space)) or len(titles) or 1
    if titles and len(titles) != width:
        message = f"'{declaration.name}' gives {width} numbers, but has labels for {len(titles)}"
        raise InputError(message, titles[0].span, "name a column for each: from (first, second)")
    return width


def label_columns(source: ast.Formula) -> list[ast.Atom]:
    is_list = isinstance(source, ast.Connective) and source.operator == "and"
    parts = ast.children(source) if is_list else (source,)
    titles = [part for part in parts if isinstance(part, ast.Atom) and not part.arguments]
    if len(titles) < len(parts):
        hint = "a condition gives the labels of a 'predicate'"
        raise InputError("a function takes its labels from a column", source.span, hint)
    return titles


def with_targets(symbol: Symbol, domain: Domain, sort: Sort) -> Symbol:
    """A row is labelled if it has a number in each of the function's columns."""
    assert symbol.source is not None
    having_columns(sort, symbol.source)
    titles = label_columns(symbol.source)
    targets = np.column_stack([sort.read(t.symbol, read_quantities, np.nan) for t in titles])
    targets[~np.isin(np.arange(len(sort)), domain.members) | np.isnan(targets).any(1)] = np.nan
    return replace(symbol, targets=targets, labels=np.where(np.isnan(targets[:, 0]), UNKNOWN, 0))
