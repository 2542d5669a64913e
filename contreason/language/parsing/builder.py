"""Builds the syntax tree as lark reduces each rule of the grammar."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import lark

from contreason.diagnostics import InputError, Span
from contreason.language import syntax as ast
from contreason.language.arrays import constant, element_name, named
from contreason.language.declarations import (
    DomainDeclaration,
    GraphDeclaration,
    Include,
    InputDeclaration,
    Item,
    SymbolDeclaration,
    Values,
    Withdrawal,
)
from contreason.language.definitions import Head, written_definition
from contreason.language.parsing.options import (
    Option,
    by_name,
    exponent,
    layer_sizes,
    scale,
    unit,
    weight,
)
from contreason.language.parsing.tokens import hyphen_error

MAX_LISTED = 100_000
MAX_DIGITS = 100
_COMMA_MESSAGE = "unexpected ',': expected a connective"
_COMMA_HINT = "write 'and' between formulas"


class _Values(NamedTuple):
    values: Values | tuple[int | float | str, ...]
    spans: tuple[Span | None, ...]

    def listed(self) -> list[tuple[int | float | str, Span | None]]:
        if not isinstance(self.values, range):
            return list(zip(self.values, self.spans, strict=True))
        if self.values.stop - self.values.start > MAX_LISTED:
            raise InputError(f"this range has more than {MAX_LISTED:,} members", self.spans[0])
        return [(value, self.spans[0]) for value in self.values]


@lark.v_args(inline=True)
class Builder(lark.Transformer[Any, list[Item]]):
    """Each method is named after a rule. A lark token's `value` is our own `Token`."""

    def domain(self, name: Any, source: dict[str, Any] | None) -> list[Item]:
        return [DomainDeclaration(name.value.value, span=name.value.span, **(source or {}))]

    def graph(self, name: Any, path: Any) -> list[Item]:
        return [GraphDeclaration(name.value.value, _name(path), span=name.value.span)]

    def table(self, path: Any, options: Any, features: dict[str, Any] | None) -> dict[str, Any]:
        option = by_name(options, "decimal").get("decimal")
        if option and [mark.value for mark in option.numbers] not in (["."], [","]):
            raise InputError('the decimal mark is "." or ","', option.name.span)
        decimal = option.numbers[0].value if option else None
        return {"path": _name(path), "decimal": decimal, **(features or {})}

    def listed_features(self, names: tuple[ast.Name, ...]) -> dict[str, Any]:
        return {"features": names}

    def all_features(self, names: tuple[ast.Name, ...] | None) -> dict[str, Any]:
        return {"all_except": names or ()}

    def listed(self, _equals: Any, values: _Values) -> dict[str, Any]:
        return {"individuals": tuple(ast.Name(str(v), span=span) for v, span in values.listed())}

    def subdomain(self, _equals: Any, parent: Any, condition: Any) -> dict[str, Any]:
        return {"parent": _name(parent), "condition": condition and _formula(condition)}

    def symbol(self, name: Any, domains: Any, values: Any, *extras: Any) -> SymbolDeclaration:
        options, source, condition = extras
        chosen = by_name(options, "hidden", "scale", "unit")
        hidden, space = chosen.get("hidden"), values if isinstance(values, ast.Name) else None
        return SymbolDeclaration(
            "predicate",
            name.value.value,
            domains or (),
            None if space else values and _symbol_values(values, name.value.span),
            hidden and layer_sizes(hidden),
            source=source and _source(source),
            condition=condition and _formula(condition),
            space=space,
            scale=scale(chosen["scale"]) if "scale" in chosen else None,
            unit=unit(chosen["unit"]) if "unit" in chosen else None,
            span=name.value.span,
        )

    def space(self, name: Any, power: Any, dimensions: Any) -> ast.Name:
        """A domain's name, or `R^2`."""
        text = name.value.value + (f"^{dimensions.value.value}" if power else "")
        return ast.Name(text, span=name.value.span)

    def spaces(self, *spaces: ast.Name) -> tuple[ast.Name, ...]:
        return spaces

    def predicates(self, modifier: Any, *symbols: SymbolDeclaration) -> list[Item]:
        word = modifier and modifier.value.value
        return [replace(s, closed=word == "closed", fixed=word == "fixed") for s in symbols]

    def valued(self, keyword: Any, *symbols: SymbolDeclaration) -> list[Item]:
        """In `label a, b in 0..9`, both take the values."""
        declared: list[Item] = []
        values = None
        for symbol in reversed(symbols):
            values = symbol.values or (None if symbol.source else values)
            declared.append(replace(symbol, kind=keyword.value.value, values=values))
        return declared[::-1]

    def inputs(self, *parts: Any) -> list[Item]:
        *arrays, domain = parts
        size, names = 0, list[ast.Name]()
        for name, ranges in arrays:
            size += math.prod(indices.stop - indices.start for indices in ranges)
            if size > MAX_LISTED:
                what = "these arrays have" if names else "this array has"
                raise InputError(f"{what} more than {MAX_LISTED:,} members", name.span)
            names += (
                ast.Name(element_name(name.text, i), span=name.span) for i in product(*ranges)
            )
        return [InputDeclaration(tuple(names), _name(domain), span=names[0].span)]

    def array(self, name: Any, *dimensions: _Values) -> tuple[ast.Name, list[range]]:
        return _name(name), [d.values for d in dimensions if isinstance(d.values, range)]

    def element(self, name: Any, *indices: Any) -> ast.Term:
        terms = tuple(map(_term, indices))
        return named(ast.Element(name.value.value, terms, span=name.value.span))

    def include(self, path: Any) -> list[Item]:
        return [Include(path.value.value, span=path.value.span)]

    def withdrawals(self, names: tuple[ast.Name, ...]) -> list[Item]:
        return [Withdrawal(name.text, span=name.span) for name in names]

    def statement(self, keyword: Any, title: Any, options: Any, chance: Any, body: Any) -> Any:
        kind = keyword.value.value if keyword else "fact" if chance else "rule"
        chosen = (
            by_name(options, "p")
            if kind in ("query", "evidence")
            else by_name(options, "weight", "p")
        )
        statement = ast.Statement(
            kind,
            title.value.value if title else "",
            _formula(body),
            chance and _probability(self.number(chance), kind),
            weight(chosen["weight"]) if "weight" in chosen else 1.0,
            exponent(chosen.get("p")),
            unnamed=title is None,
            span=title.value.span if title else None,
        )
        return [statement]

    def definition(self, title: Any, *parts: Any) -> list[Item]:
        *heads, body = parts
        made = written_definition(heads[::2], body and _formula(body))
        if title is None:
            return [made]
        return [replace(made, name=title.value.value, unnamed=False, span=title.value.span)]

    def head(self, chance: Any, atom: ast.Tree) -> Head:
        if not isinstance(atom, ast.Atom):
            raise InputError("a definition's head is a predicate and its arguments", atom.span)
        if isinstance(chance, lark.Token):
            return ast.LearnedChance(0, span=chance.value.span), atom
        return chance and _term(chance), atom

    def names(self, *names: Any) -> tuple[ast.Name, ...]:
        return tuple(_name(name) for name in names)

    def scalar(self, *tokens: Any) -> ast.Value:
        if tokens[-1].type == "NAME":
            return ast.Value(tokens[-1].value.value, span=tokens[-1].value.span)
        number = self.number(tokens[-1])
        return self.negative(tokens[0], number) if tokens[0] else number  # type: ignore[return-value]

    def value_set(self, *values: ast.Value) -> _Values:
        return _Values(tuple(v.value for v in values), tuple(v.span for v in values))

    def value_range(self, low: ast.Value, high: ast.Value) -> _Values:
        if not isinstance(low.value, int) or not isinstance(high.value, int):
            raise InputError("a range runs between whole numbers", low.span)
        if low.value > high.value:
            raise InputError("this range is empty", low.span, f"write {high.value}..{low.value}")
        return _Values(range(low.value, high.value + 1), (low.span,))

    def calculated_range(self, low: ast.Value, high: ast.Tree) -> _Values:
        """As in `0..2 * 10^100`."""
        if not isinstance(value := constant(_term(high)), int):
            raise InputError("a range runs between whole numbers", low.span)
        return self.value_range(low, ast.Value(value))

    def options(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    def option(self, name: Any, _equals: Any, first: Any, last: Any = None) -> Option:
        numbers = first if isinstance(first, tuple) else (first, last) if last else (first,)
        return Option(_name(name), numbers, is_range=last is not None)

    sizes = options

    def formula(self, *parts: Any) -> ast.Formula:
        if len(parts) > 3:
            raise InputError("a chain of '<->' needs brackets", parts[3].value.span)
        return _connective(parts)

    def implication(self, *parts: Any) -> ast.Formula:
        return _connective(parts)

    conjunction = implication

    def disjunction(self, *parts: Any) -> ast.Formula:
        for operator in parts[3::2]:
            if operator.type != parts[1].type:
                raise InputError("mixing 'or' with 'xor' needs brackets", operator.value.span)
        return _connective(parts)

    def negated(self, keyword: Any, operand: Any) -> ast.Formula:
        return ast.Not(_formula(operand), span=keyword.value.span)

    def quantified(self, keyword: Any, options: Any, *parts: Any) -> ast.Formula:
        *bindings, guard, body = parts
        p = exponent(by_name(options, "p").get("p"))
        return ast.Quantified(
            keyword.value.value,
            tuple(bindings),
            _formula(body),
            guard,
            p,
            span=keyword.value.span,
            reaches_past_brackets=_reaches_past_brackets(bindings[-1].span, body),
        )

    def binding(self, name: Any, domain: Any) -> ast.Binding:
        span = (domain or name).value.span
        return ast.Binding(name.value.value, domain and domain.value.value, span=span)

    def value_binding(self, name: Any, values: _Values) -> ast.Binding:
        values.listed()  # Too long a range is reported now.
        return ast.Binding(name.value.value, None, values.values, span=name.value.span)

    def aggregate(self, keyword: Any, *parts: Any) -> ast.Term:
        *bindings, condition, body = parts
        guard, span = self.guard(condition), keyword.value.span
        if keyword.value.value == "count":
            return ast.Aggregate(tuple(bindings), _formula(body), guard, span=span)
        if isinstance(body, ast.Formula) and not isinstance(body, ast.Atom):
            hint = "to count the cases in which it holds, write 'count'"
            raise InputError("'sum' adds up a term, but this is a formula", body.span, hint)
        return ast.Aggregate(tuple(bindings), ast.Truth(True), guard, _term(body), span=span)

    def vector(self, *tokens: Any) -> ast.Term:
        """It stands where its first comma does."""
        parts, span = tokens[1::2], tokens[2].value.span
        if any(isinstance(p, ast.Formula) and not isinstance(p, ast.Atom) for p in parts):
            raise InputError(_COMMA_MESSAGE, span, _COMMA_HINT)
        return ast.Vector(tuple(map(_term, parts)), span=span)

    def guard(self, condition: Any = None) -> ast.Formula | None:
        return condition and _formula(condition)

    def comparison(self, left: Any, operator: Any, right: Any, *more: Any) -> ast.Formula:
        if more:
            hint = "write 'a < b and b < c'"
            raise InputError("a chain of comparisons needs brackets", more[0].value.span, hint)
        token = operator.value
        return ast.Comparison(token.value, _term(left), _term(right), span=token.span)

    def member(self, term: Any, domain: Any) -> ast.Formula:
        return ast.Member(_term(term), domain.value.value, span=domain.value.span)

    def one_of(self, term: Any, values: _Values) -> ast.Formula:
        subject = _term(term)
        if isinstance(values.values, range):
            span = values.spans[0]
            bounds = {">=": values.values.start, "<=": values.values.stop - 1}
            ends = ((op, ast.Value(bound, span=span)) for op, bound in bounds.items())
            return ast.conjunction(*(ast.Comparison(op, subject, v, span=span) for op, v in ends))
        choices = [
            ast.Name(value, span=span) if isinstance(value, str) else ast.Value(value, span=span)
            for value, span in values.listed()
        ]
        return ast.disjunction(*(ast.Comparison("=", subject, c, span=c.span) for c in choices))

    def sum(self, first: Any, *rest: Any) -> ast.Term:
        total = _term(first)
        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            token = operator.value
            total = ast.Arithmetic(token.value, total, _term(operand), span=token.span)
        return total

    product = power = sum

    def application(self, name: Any, *arguments: Any) -> ast.Atom:
        terms = tuple(_term(argument) for argument in arguments if argument is not None)
        return ast.Atom(name.value.value, terms, span=name.value.span)

    def number(self, digits: Any) -> ast.Value:
        text, span = digits.value.value, digits.value.span
        if len(text) > MAX_DIGITS or math.isinf(float(text)):
            raise InputError("this number is too large", span)
        return ast.Value(int(text) if text.isdigit() else float(text), span=span)

    def truth(self, word: Any) -> ast.Truth:
        return ast.Truth(word.value.value == "true", span=word.value.span)

    def negative(self, minus: Any, operand: Any) -> ast.Term:
        span = minus.value.span
        if isinstance(operand, ast.Value) and not isinstance(operand.value, str):
            return ast.Value(-operand.value, span=span)
        return ast.Arithmetic("*", ast.Value(-1, span=span), _term(operand), span=span)


def _name(token: Any) -> ast.Name:
    return ast.Name(token.value.value, span=token.value.span)


def _reaches_past_brackets(header_end: Span, body: ast.Tree) -> bool:
    """Whether this is `∀x (p(x)) → q`: a bracket right after the variables, and more after it."""
    start = header_end.column - 1 + header_end.length
    rest = header_end.text[start:]
    if not isinstance(body, ast.Connective) or not rest.lstrip().startswith("(") or not body.span:
        return False
    between = rest[: body.span.column - 1 - start]
    return body.span.line == header_end.line and between.count("(") == between.count(")")


def _connective(parts: tuple[Any, ...]) -> ast.Connective:
    token = parts[1].value
    return ast.Connective(token.value, tuple(map(_formula, parts[::2])), span=token.span)


def _formula(tree: ast.Tree) -> ast.Formula:
    if isinstance(tree, ast.Formula):
        return tree
    if isinstance(tree, ast.Vector):
        raise InputError(_COMMA_MESSAGE, tree.span, _COMMA_HINT)
    if isinstance(tree, ast.Element | ast.Name):
        hint = "apply a predicate to it"
        raise InputError("expected a formula, but this is an individual", tree.span, hint)
    if isinstance(tree, ast.Arithmetic) and tree.operator == "^":
        raise InputError("expected a formula, but '^' is a power", tree.span, "write 'and'")
    if error := hyphen_error(tree.span):
        raise error
    hint = "negation is written 'not'"
    is_minus = tree.span and tree.span.text[tree.span.column - 1] == "-"
    raise InputError(
        "expected a formula, but this is a number", tree.span, hint if is_minus else None
    )


def _source(tree: ast.Tree) -> ast.Formula:
    if isinstance(tree, ast.Vector) and all(isinstance(n, ast.Name) for n in tree.arguments):
        titles = (ast.Atom(n.text, span=n.span) for n in tree.arguments)  # type: ignore[union-attr]
        return ast.Connective("and", tuple(titles), span=tree.span)
    return _formula(tree)


def _term(tree: ast.Tree) -> ast.Term:
    match tree:
        case ast.Atom(symbol, ()):
            return ast.Name(symbol, span=tree.span)
        case ast.Atom(symbol, arguments):
            return ast.Apply(symbol, arguments, span=tree.span)
        case ast.Truth(value):
            return ast.Name(str(value).lower(), span=tree.span)
    if isinstance(tree, ast.Term):
        return tree
    hint = "formulas are compared with '<->'"
    raise InputError("expected a term, but this is a formula", tree.span, hint)


def _symbol_values(written: _Values, span: Span) -> Values:
    if isinstance(written.values, range):
        return written.values
    values: dict[int | str, None] = {}
    for value, place in written.listed():
        if isinstance(value, float):
            raise InputError("values are names or whole numbers", place)
        if value in values:
            raise InputError(f"the value '{value}' is listed twice", place)
        values[value] = None
    if not values:
        raise InputError("the set of values is empty", span)
    return tuple(values)


def _probability(number: ast.Value, kind: str) -> float:
    if kind != "fact":
        hint = "write 'default ...', 'rule [weight = 0.5]: ...' or 'define 0.5::head if body'"
        raise InputError("only a fact can have a probability", number.span, hint)
    if not 0 <= float(number.value) <= 1:
        raise InputError("a probability lies between 0 and 1", number.span)
    return float(number.value)
