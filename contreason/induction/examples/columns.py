"""The conditions on one column of numbers, of categories or of truths, as `.fol` text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contreason.induction.examples.thresholds import cuts_of
from contreason.induction.search.conditions import Column, Condition
from contreason.knowledge.relations import Ids
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.printer import show
from contreason.tables.numbers import Numbers

_FEW_NUMBERS = 20
_MISSING = range(1)
"""The bins of a missing cell."""
_WORDS = {">": "over", ">=": "from", "<": "under", "<=": "up to", "=": "", "!=": "not"}


def of_numbers(
    name: str, term: str, values: Numbers, rows: Ids, *, are_days: bool = False
) -> Column:
    """Only the `rows` that are learned from choose its thresholds."""
    seen = values[rows]
    has_gaps, distinct = bool(np.isnan(seen).any()), np.unique(seen[~np.isnan(seen)])
    are_codes = len(distinct) <= _FEW_NUMBERS and not are_days and not (distinct % 1).any()
    if are_codes and len(distinct) <= 2:
        texts = {number: f"{number:.0f}" for number in distinct.tolist()}
        return of_categories(name, term, values, np.isnan(values), texts, rows)
    cuts = cuts_of(seen, are_days=are_days)
    edges = [cut.value if cut.is_above else np.nextafter(cut.value, np.inf) for cut in cuts]
    bins = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values, "right"))
    width, conditions = len(cuts) + 2, [*_of_gaps(name, term)] * has_gaps
    steps = np.array([cut.step for cut in cuts])
    for place, cut in enumerate(cuts, 2):
        rivals = 2 * int((steps >= cut.step).sum())
        signs = ("<", ">=") if cut.is_above else ("<=", ">")
        for sign, some in zip(signs, (range(1, place), range(place, width)), strict=True):
            conditions.append(_comparison(name, term, sign, cut.text, some, rivals))
            conditions += [_negation(conditions[-1])] * has_gaps
    for place, number in enumerate(distinct[1:-1].tolist() if are_codes else (), 2):
        conditions += _equations(name, term, f"{number:.0f}", place, 4 * len(cuts), bins)
    return Column(name, bins, width, conditions)


def of_categories(
    name: str, term: str, values: NDArray[Any], missing: Truths, texts: Mapping[Any, str], rows: Ids
) -> Column:
    """`texts` spell the values that conditions may name. All others share the last bin."""
    places = {value: place for place, value in enumerate(texts, 1)}
    bins = np.where(missing, 0, [places.get(value, len(texts) + 1) for value in values.tolist()])
    has_gaps = bool(missing[rows].any())
    is_two_valued = len(texts) == 2 and bool(np.isin(bins[rows], (1, 2)).all())
    conditions = [*_of_gaps(name, term)] * has_gaps
    for place, text in enumerate(texts.values(), 1):
        both = _equations(name, term, text, place, 2 * len(texts), bins)
        conditions += [both[0]._replace(rivals=2)] if is_two_valued else both
    return Column(name, bins, len(texts) + 2, conditions)


def of_formula(formula: ast.Formula, truths: Truths) -> Column:
    """The formula, and then its negation."""
    formula = ast.rewrite(formula, lambda node: node.atom if type(node) is ast.Unfolded else None)
    bare = ast.rewrite(formula, lambda node: ast.Name("_") if type(node) is ast.Variable else None)
    conditions = []
    for is_negated, text, words in (
        (False, formula, bare),
        (True, ast.negation(formula), ast.negation(bare)),
    ):
        shown = (
            f"({show(text)})" if isinstance(text, ast.Connective | ast.Quantified) else show(text)
        )
        size = _size_of(formula)
        conditions.append(Condition(shown, show(words), range(1, 2), is_negated, size=size))
    return Column(show(formula), truths.astype(np.int64), 2, conditions)


def _size_of(formula: ast.Tree) -> int:
    """Its comparisons and other atomic formulas."""
    if isinstance(formula, ast.Not | ast.Connective | ast.Quantified):
        return sum(map(_size_of, ast.children(formula)))
    return int(not isinstance(formula, ast.Truth))


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def spelt(value: int | str) -> str:
    return quoted(value) if isinstance(value, str) else str(value)


def _of_gaps(name: str, term: str) -> Iterator[Condition]:
    yield (missing := Condition(f"missing({term})", f"{name} missing", _MISSING, rivals=4))
    yield _negation(missing)


def _equations(
    name: str, term: str, text: str, place: int, rivals: int, bins: Ids
) -> list[Condition]:
    """`!=` is false of a missing cell, so it can stand for `not =` only where there is none."""
    equal = _comparison(name, term, "=", text, range(place, place + 1), rivals)
    unequal = _comparison(name, term, "!=", text, equal.bins, rivals)._replace(is_negated=True)
    return [equal, unequal if bins.all() else unequal._replace(text=f"not {equal.text}")]


def _comparison(name: str, term: str, sign: str, text: str, bins: range, rivals: int) -> Condition:
    number = text.replace("-", "minus ", text.startswith("-"))
    return Condition(
        f"{term} {sign} {text}", f"{name} {_WORDS[sign]} {number}", bins, False, rivals
    )


def _negation(condition: Condition) -> Condition:
    text, words = f"not {condition.text}", f"not {condition.words}"
    return condition._replace(text=text, words=words, is_negated=True, rivals=2 * condition.rivals)
