"""Types the comparisons in which a column of a table stands as a function of a row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import isnan, prod
from typing import TypeVar

from contreason.diagnostics import Diagnostic, InputError, listing, suggest, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.evaluation import MIRRORED
from contreason.language.printer import show, show_name
from contreason.tables.dates import day_of
from contreason.tables.numbers import looks_like_a_number
from contreason.tables.table import ColumnType
from contreason.tables.types import TRUTHS, category, is_missing, is_yes_or_no, type_of

MAX_CASES = 10_000
_Test = TypeVar("_Test", ast.Comparison, ast.RealAtom)
DATE_HINT = 'write a date in double quotes, as "2024-01-31"'


def sorts_with_column(kb: KnowledgeBase, tree: ast.Tree) -> list[Sort]:
    """Those of which `name(x)` may be a column. A declared symbol hides a column of its name."""
    if isinstance(tree, ast.Atom | ast.Apply) and len(tree.arguments) == 1:
        return [
            s for s in kb.sorts.values() if tree.symbol not in kb.symbols and s.find(tree.symbol)
        ]
    return []


def column_of(sort: Sort, use: ast.Atom | ast.Apply, row: ast.Term) -> ast.Column:
    found = sort.find(use.symbol)
    assert found is not None
    table, place = found
    title = table.header[place]
    types = {feature.title: feature.type for feature in sort.encoding}
    column_type = types[title] if title in types else type_of(table, place)
    return ast.Column(title, (row,), sort.name, column_type, span=use.span)


def as_truth(kb: KnowledgeBase, column: ast.Column) -> ast.Formula:
    """A column of yes and no may stand as a formula."""
    if not _is_yes_or_no(kb, column):
        hint = f"compare it: {show(column)} = {show_name(_texts(kb, column)[0])}"
        raise InputError(
            f"the column '{column.name}' holds more than yes and no", column.span, hint
        )
    return ast.Comparison("=", replace(column, type="truth"), ast.Value("true"), span=column.span)


def typed(kb: KnowledgeBase, comparison: ast.Comparison, notes: list[Diagnostic]) -> ast.Formula:
    """The comparison of resolved terms, with its columns read as it needs them."""
    if not kb.is_crisp(comparison):
        return by_cases(kb, comparison, lambda case: typed(kb, case, []))
    sign, left, right = comparison.operator, comparison.left, comparison.right
    if not columns_in(left):
        sign, left, right = MIRRORED.get(sign, sign), right, left
    wanted = _common_type(kb, left, right) if sign in ("=", "!=") else None
    if wanted is None:
        _require_quantities(kb, left, right)
    else:
        left, right = (
            replace(s, type=wanted) if isinstance(s, ast.Column) else s for s in (left, right)
        )
    if wanted == "category" and isinstance(left, ast.Column) and isinstance(right, ast.Value):
        texts, text = _texts(kb, left), str(right.value)
        if category(text) not in map(category, texts) and not is_missing(text):
            hint = suggest(text, texts[:1000]) or f"its values are {listing(texts)}"
            notes.append(warning(f"no row's '{left.name}' is '{text}'", right.span, hint))
    for column in columns_in(checked := replace(comparison, operator=sign, left=left, right=right)):
        kb.sorts[column.sort].values(column.name, column.type)  # A bad cell is reported now.
    return checked


def as_quantity(kb: KnowledgeBase, column: ast.Column) -> ast.Column:
    """It must hold numbers or dates. A bad cell is reported now."""
    _require_quantities(kb, column, column)
    kb.sorts[column.sort].values(column.name, column.type)
    return column


def _common_type(kb: KnowledgeBase, left: ast.Term, right: ast.Term) -> ColumnType | None:
    """How to read the sides of an equation, unless they are numbers or dates."""
    match left, right:
        case ast.Column(), ast.Column():
            return "category" if "category" in (left.type, right.type) else None
        case ast.Column(type=column_type), ast.Value(value):
            text = category(str(value))
            is_spelt_otherwise = text in TRUTHS and text not in map(category, _texts(kb, left))
            if is_spelt_otherwise and _is_yes_or_no(kb, left):
                return "truth"
            is_date = column_type == "date" and not is_missing(text)
            if column_type == "category" or (isinstance(value, str) and not is_date):
                return "category"
    return None


def _require_quantities(kb: KnowledgeBase, left: ast.Term, right: ast.Term) -> None:
    columns = [*columns_in(left), *columns_in(right)]
    for column in (column for column in columns if column.type == "category"):
        word = next((t for t in _texts(kb, column) if not looks_like_a_number(t)), "")
        message = f"the column '{column.name}' holds text such as '{word}', which has no order"
        raise InputError(message, column.span, "compare it with '=', '!=' or 'in {a, b}'")
    is_date = isinstance(left, ast.Column) and left.type == "date"
    if is_date and not isinstance(right, ast.Value) and not columns_in(right):
        raise InputError(f"'{show(right)}' is arithmetic, not a date", left.span, DATE_HINT)
    for value in (n for side in (left, right) for n in ast.walk(side) if isinstance(n, ast.Value)):
        if value is right and is_date:
            if isnan(day_of(str(value.value))):
                raise InputError(f"'{value.value}' is not a date", value.span, DATE_HINT)
        elif isinstance(value.value, str):
            raise InputError(f"'{value.value}' is not a number", value.span)


def by_cases(
    kb: KnowledgeBase, comparison: _Test, finish: Callable[[_Test], ast.Formula] = lambda case: case
) -> ast.Formula:
    """A case for each choice of its concepts' values, in which it reads no concept."""
    uses = (node for node in ast.terms_in(comparison) if isinstance(node, ast.Apply))
    if not (concepts := list(dict.fromkeys(u for u in uses if kb.symbols[u.symbol].values))):
        return comparison
    values = [kb.symbols[concept.symbol].values or () for concept in concepts]
    if prod(kb.symbols[concept.symbol].size for concept in concepts) > MAX_CASES:
        message = (
            f"beside a column or a function, concepts may have at most {MAX_CASES:,} values in all"
        )
        raise InputError(message, comparison.span)
    cases = []
    for choice in product(*values):
        chosen: dict[ast.Tree, ast.Value] = {
            concept: ast.Value(value, span=concept.span)
            for concept, value in zip(concepts, choice, strict=True)
        }
        tests = (ast.Comparison("=", concept, value) for concept, value in chosen.items())  # type: ignore[arg-type]
        cases.append(ast.conjunction(finish(_with_values(comparison, chosen)), *tests))
    return ast.disjunction(*cases)


def _with_values(test: _Test, chosen: dict[ast.Tree, ast.Value]) -> _Test:
    """Inside a `count` or `sum`, the same words may mean other individuals."""
    return ast.rewrite(
        test, lambda node: node if isinstance(node, ast.Aggregate) else chosen.get(node)
    )


def _texts(kb: KnowledgeBase, column: ast.Column) -> list[str]:
    tables = kb.sorts[column.sort].all_tables
    found = (t.columns[place].texts for t in tables if (place := t.find(column.name)) is not None)
    return sorted({text for texts in found for text in texts if not is_missing(text)})


def _is_yes_or_no(kb: KnowledgeBase, column: ast.Column) -> bool:
    found = kb.sorts[column.sort].find(column.name)
    return found is not None and is_yes_or_no(*found)
