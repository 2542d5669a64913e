"""Types the terms that calculate with real numbers: functions, vectors, `count` and `sum`."""

from __future__ import annotations

from dataclasses import replace
from math import isnan
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from contreason.diagnostics import InputError
from contreason.knowledge.base import Symbol, width_of
from contreason.knowledge.loading.formulas import columns
from contreason.knowledge.loading.formulas.bindings import bound
from contreason.knowledge.loading.formulas.terms import Scope
from contreason.knowledge.loading.formulas.value_variables import written_out
from contreason.knowledge.shapes import TRUE, conjuncts, has_learned_aggregate
from contreason.language import syntax as ast
from contreason.language.arithmetic import BUILT_IN, Operation, name_of
from contreason.language.printer import show
from contreason.tables.dates import day_of

if TYPE_CHECKING:
    from contreason.knowledge.loading.formulas.resolver import Resolver

_DATE = "a date"
_DATA = ast.Column | ast.Numeral | ast.Point | ast.Aggregate


class Typed(NamedTuple):
    """`width` is 1 for a number, and `None` where a tensor from Python will settle it.

    A term without a `unit` goes with any.
    """

    term: ast.Term
    width: int | None = 1
    unit: str | None = None


class Calculations:
    """The part of a `Resolver` for what is more than whole-number arithmetic or a column's test."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._kb = resolver, resolver.kb

    def is_needed(self, comparison: ast.Comparison, scope: Scope) -> bool:
        nodes = list(ast.terms_in(comparison))
        reads_columns = any(columns.sorts_with_column(self._kb, node) for node in nodes)
        reads_concepts = any(self._resolver.is_valued(n, scope) for n in nodes if _is_use(n))

        def calculates(node: ast.Tree) -> bool:
            match node:
                case ast.Arithmetic(operator):
                    return operator in "/^"
                case ast.Value(float()):
                    return not reads_columns
                case ast.Name(name) if name in scope:
                    is_direct = any(node in ast.children(n) for n in nodes if not _is_use(n))
                    is_number = self._resolver.is_numbered(scope[name].sort)
                    return is_direct and is_number and (reads_concepts or reads_columns)
                case ast.Name(name) | ast.Apply(name) if name in self._kb.symbols:
                    is_bare = isinstance(node, ast.Name) and bool(self._kb.symbols[name].domains)
                    return self._kb.symbols[name].kind == "function" and not is_bare
            return isinstance(node, ast.Aggregate | ast.Vector) or self._is_built_in(node)

        return comparison.operator == "~=" or any(map(calculates, nodes))

    def comparison(self, written: ast.Comparison, scope: Scope) -> ast.Formula:
        sign, sides = written.operator, (written.left, written.right)
        left, right = (self._date(side, scope) or self.typed(side, scope) for side in sides)
        _require_alike(written, [left, right])
        if (left.unit == _DATE) != (right.unit == _DATE):
            hint = f"{columns.DATE_HINT}, or subtract one from it"
            raise InputError(_mismatch(left, right), written.span, hint)
        is_smooth = sign == "~=" or any(self._is_learned_real(t.term) for t in (left, right))
        if {left.width, right.width} - {1, None} and (sign[0] in "<>" or not is_smooth):
            hint = "compare vectors with '~=', or their distance with a number"
            raise InputError(f"vectors cannot be compared with '{sign}'", written.span, hint)
        kind = ast.SmoothComparison if is_smooth else ast.Comparison
        resolved = kind(sign, left.term, right.term, span=written.span)
        parts = list(ast.terms_in(resolved))
        reads_data = any(isinstance(part, _DATA) for part in parts)
        if is_smooth or (reads_data and not has_learned_aggregate(self._kb, resolved)):
            return columns.by_cases(self._kb, resolved)
        return resolved

    def atom(self, atom: ast.Atom, symbol: Symbol, scope: Scope) -> ast.Formula:
        """Of a predicate with real arguments."""
        use = ast.Apply(atom.symbol, self._arguments(atom, symbol, scope), span=atom.span)
        return columns.by_cases(self._kb, ast.RealAtom(use, span=atom.span))

    def typed(self, term: ast.Term, scope: Scope) -> Typed:
        resolver = self._resolver
        match term:
            case ast.Aggregate():
                return self._aggregate(term, scope)
            case ast.Vector(arguments):
                parts = [self._number(part, scope) for part in arguments]
                vector = replace(term, arguments=tuple(part.term for part in parts))
                units = {part.unit for part in parts}
                return Typed(vector, len(parts), units.pop() if len(units) == 1 else None)
            case ast.Arithmetic(_, left, right):
                first, second = self.typed(left, scope), self.typed(right, scope)
                return _applied(replace(term, left=first.term, right=second.term), [first, second])
            case ast.Apply(name, arguments) if self._is_built_in(term):
                least, most = BUILT_IN[name]
                if not least <= len(arguments) <= (most or len(arguments)):
                    wanted = f"{least} argument{'s' * (least > 1)}{' or more' * (not most)}"
                    raise InputError(f"'{name}' takes {wanted}, not {len(arguments)}", term.span)
                operands = [self.typed(argument, scope) for argument in arguments]
                call = ast.Call(name, tuple(o.term for o in operands), span=term.span)
                return _applied(call, operands)
            case ast.Apply() if columns.sorts_with_column(self._kb, term):
                column = columns.as_quantity(self._kb, resolver.column(term, scope))
                return Typed(column, unit=_DATE if column.type == "date" else None)
            case ast.Name(name) | ast.Apply(name) if name in self._kb.symbols and not (
                isinstance(term, ast.Name) and name in scope
            ):
                if (symbol := self._kb.symbols[name]).kind == "function":
                    use = (
                        term if isinstance(term, ast.Apply) else ast.Apply(name, (), span=term.span)
                    )
                    use = replace(use, arguments=self._arguments(use, symbol, scope))
                    return Typed(use, symbol.width, symbol.unit)
            case ast.Name() if domain := resolver.sort_of(term, scope):
                return self._individual(resolver.individual(term, domain, scope), domain.sort)
        resolver.require_numbers(value := resolver.value(term, scope))
        return Typed(value)

    def _number(self, term: ast.Term, scope: Scope) -> Typed:
        if (found := self.typed(term, scope)).width not in (1, None):
            raise InputError(f"{_shape(found)}, but one number is needed here", term.span)
        return found

    def _date(self, term: ast.Term, scope: Scope) -> Typed | None:
        if not isinstance(term, ast.Name) or self._resolver.sort_of(term, scope):
            return None
        is_date = not isnan(day_of(term.text))
        return Typed(ast.Value(term.text, span=term.span), unit=_DATE) if is_date else None

    def _individual(self, individual: ast.Term, name: str) -> Typed:
        """As the number that names it, or else as the vector of its numeric features."""
        sort, span = self._kb.sorts[name], individual.span
        if self._resolver.is_numbered(name):
            return Typed(ast.Numeral(individual, name, span=span))
        if sort.source == "inputs":
            return Typed(ast.Point(individual, name, span=span), None)
        titles = [feature.title for feature in sort.encoding if feature.type == "number"]
        if not titles:
            message = f"'{show(individual)}' is an individual with no numeric features"
            hint = f"apply a function to it, such as: function place({name}) in R^2"
            raise InputError(message, span, hint)
        cells = (ast.Column(title, (individual,), name, "number", span=span) for title in titles)
        return Typed(ast.Point(individual, name, tuple(cells), span=span), len(titles))

    def _arguments(
        self, use: ast.Atom | ast.Apply, symbol: Symbol, scope: Scope
    ) -> tuple[ast.Term, ...]:
        self._resolver.require_arity(use, symbol)
        terms = []
        for term, domain in zip(use.arguments, symbol.domains, strict=True):
            if (width := width_of(domain)) is None:
                terms.append(self._resolver.individual(term, self._kb.domains[domain], scope))
            elif (found := self.typed(term, scope)).width in (width, None):
                terms.append(found.term)
            else:
                wanted = "one number" if width == 1 else f"{width} numbers"
                raise InputError(f"{_shape(found)}, but '{symbol.name}' takes {wanted}", term.span)
        return tuple(terms)

    def _aggregate(self, written: ast.Aggregate, scope: Scope) -> Typed:
        resolver = self._resolver
        if cases := written_out(resolver, written, scope):
            found = [self._aggregate(case, scope) for case in cases.copies]  # type: ignore[arg-type]
            if not found:
                return Typed(ast.Value(0, span=written.span))
            terms = tuple(case.term for case in found)
            return found[0]._replace(
                term=ast.Series(terms, cases.bindings, cases.where, span=written.span)
            )
        bindings, inner = bound(resolver, written, scope)
        guard = TRUE if written.guard is None else resolver.formula(written.guard, inner)
        body = resolver.formula(written.body, inner)
        added = Typed(ast.Value(1)) if written.term is None else self.typed(written.term, inner)
        if added.unit == _DATE:
            raise InputError("dates cannot be added up", added.term.span, "subtract one from each")
        if added.width not in (1, None) and not self._is_learned_real(added.term):
            raise InputError(f"{_shape(added)}, but one number is needed here", added.term.span)
        gaps = (
            ast.Not(ast.Missing(node))
            for node in ast.terms_in(added.term)
            if isinstance(node, ast.Column)
            and self._kb.sorts[node.sort].values(node.name, node.type)[1].any()
        )
        parts = dict.fromkeys([*conjuncts(guard), *gaps])
        guard = ast.conjunction(*filter(self._kb.is_crisp, parts))
        body = ast.conjunction(*(part for part in parts if not self._kb.is_crisp(part)), body)
        if not bindings and written.term is not None and guard == body == TRUE:
            return added
        term = None if written.term is None else added.term
        total = ast.Aggregate(
            bindings, body, None if guard == TRUE else guard, term, span=written.span
        )
        return added._replace(term=total)

    def _is_built_in(self, node: ast.Tree) -> bool:
        """A symbol of that name hides it, and so does a column, where a row is the argument."""
        if not isinstance(node, ast.Apply) or node.symbol in self._kb.symbols:
            return False
        takes_a_row = isinstance(node.arguments[0], ast.Name | ast.Value)
        is_column = takes_a_row and columns.sorts_with_column(self._kb, node)
        return node.symbol in BUILT_IN and not is_column

    def _is_learned_real(self, term: ast.Tree | None) -> bool:
        return term is not None and any(
            self._is_learned_real(node.term)
            if isinstance(node, ast.Aggregate)
            else isinstance(node, ast.Apply) and self._kb.symbols[node.symbol].is_real
            for node in ast.terms_in(term)
        )


def _is_use(node: ast.Tree) -> TypeGuard[ast.Name | ast.Apply]:
    return isinstance(node, ast.Name | ast.Apply)


def _applied(operation: Operation, operands: list[Typed]) -> Typed:
    """A product or a power has no unit, since a factor may convert it."""
    name, units = name_of(operation), [operand.unit for operand in operands]
    widths = [operand.width for operand in operands]
    dates = [unit == _DATE for unit in units]
    if name in "*/^":
        _require_alike(operation, [o._replace(unit=None) for o in operands if o.width != 1])
    else:
        _require_alike(operation, operands)
    allowed = {"+": sum(dates) == 1, "-": dates[0]} | dict.fromkeys(BUILT_IN, all(dates))
    if any(dates) and (name == "abs" or not allowed.get(name)):
        hint = "dates are compared, subtracted from each other, or moved by a number of days"
        raise InputError(f"'{show(operation)}' means nothing for a date", operation.span, hint)
    is_span_of_days = all(dates) and name in ("-", "distance")
    unit = None if name in "*/^" or is_span_of_days else next(filter(None, units), None)
    width = None if None in widths else max(filter(None, widths))
    return Typed(operation, 1 if name == "distance" else width, unit)


def _require_alike(whole: ast.Tree, parts: list[Typed]) -> None:
    """Those that are added or compared."""
    sized = [part for part in parts if part.width is not None]
    for part in (part for part in sized if part.width != sized[0].width):
        raise InputError(f"{_shape(sized[0])}, but {_shape(part)}", whole.span)
    measured = [part for part in parts if part.unit]
    for part in (part for part in measured if part.unit != measured[0].unit):
        hint = None if _DATE in (part.unit, measured[0].unit) else "convert one, by a factor"
        raise InputError(_mismatch(measured[0], part), whole.span, hint)


def _mismatch(*sides: Typed) -> str:
    kinds = {None: "a number", _DATE: _DATE}
    return ", but ".join(f"'{show(s.term)}' is {kinds.get(s.unit, f'in {s.unit}')}" for s in sides)


def _shape(typed: Typed) -> str:
    size = "one number" if typed.width == 1 else f"a vector of {typed.width} numbers"
    return f"'{show(typed.term)}' is {size}"
