"""The one canonical spelling of a formula. Parsing it gives the same tree back."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import zip_longest

from contreason.language import syntax as ast
from contreason.language.parsing.tokens import needs_quotes

_QUANTIFIER, _NOT, _COMPARISON, _PRIMARY = 0, 5, 6, 10
_TIGHTNESS = {"<->": 1, "->": 2, "or": 3, "xor": 3, "and": 4, "+": 7, "-": 7, "*": 8, "/": 8}
_ELEMENT = re.compile(r"([^][]+)((?:\[(?:0|-?[1-9][0-9]{0,20})\])+)")


def show(tree: ast.Tree) -> str:
    return _show(tree)[0]


def show_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if needs_quotes(name) else name


def show_statement(statement: ast.Statement) -> str:
    """The statement's formula, with its probability if it has one."""
    if isinstance(statement, ast.Definition):
        heads = zip_longest(statement.chances, statement.heads)
        written = " or ".join(_chance(chance) + show(head) for chance, head in heads)
        written += f", and {len(statement.rows) - 1:,} more facts" if statement.rows[1:] else ""
        return written + (
            "" if statement.body == ast.Truth(True) else f" if {show(statement.body)}"
        )
    if statement.is_prolog and isinstance(statement.formula, ast.Quantified):
        return show(statement.formula.body)  # It stands for its instances, one by one.
    chance = "" if statement.probability is None else f"{_number(statement.probability)}::"
    return chance + show(statement.formula)


def _chance(chance: ast.Term | None) -> str:
    if isinstance(chance, ast.LearnedChance):
        return "?::"
    return "" if chance is None else f"{show(chance)}::"


def _show(tree: ast.Tree) -> tuple[str, int]:
    """The text, and how tightly its outermost operator binds."""
    match tree:
        case ast.Constant(name) if name.isascii() and name.isdigit() and name[0] != "0":
            return name, _PRIMARY
        case ast.Name(name) | ast.Constant(name) if found := _ELEMENT.fullmatch(name):
            return show_name(found[1]) + found[2], _PRIMARY
        case ast.Element(array, indices):
            return show_name(array) + "".join(f"[{show(i)}]" for i in indices), _PRIMARY
        case ast.Variable(name) if re.fullmatch("_[0-9]+", name):
            return "_", _PRIMARY
        case ast.Name(name) | ast.Variable(name) | ast.Constant(name) | ast.Value(str(name)):
            return show_name(name), _PRIMARY
        case ast.Value(number):
            return repr(number), _PRIMARY
        case ast.Numeral(individual) | ast.Point(individual) | ast.RealAtom(individual):
            return _show(individual)
        case ast.Call("//" | "mod" | "rem" | "div" as name, (left, right)):
            level = _TIGHTNESS["/"]
            return f"{_within(left, level)} {name} {_within(right, level + 1)}", level
        case ast.Comparison(name, first, ast.Vector(others)) if name[0].isalpha():
            return _show(ast.Call(name, (first, *others)))
        case ast.Call(name, terms):
            return f"{name}({', '.join(map(show, terms))})", _PRIMARY
        case ast.Vector(terms):
            return f"({', '.join(map(show, terms))})", _PRIMARY
        case ast.Target(name, (row,)):
            return f"{show_name(f'label of {name}')}({show(row)})", _PRIMARY
        case ast.Aggregate():
            return _aggregate(tree), _PRIMARY
        case ast.Series(terms, bindings, where):
            term = _with_variables(terms, bindings)
            if not isinstance(term, ast.Aggregate) or term.bindings:
                term = ast.Aggregate((), ast.Truth(True), None, term)
            chosen = [_with_variables((where,), bindings)] if where else []
            guard = ast.conjunction(*chosen, term.guard or ast.Truth(True))
            return _aggregate(replace(term, bindings=bindings, guard=guard)), _PRIMARY
        case ast.Unfolded():
            return _show(tree.atom)
        case ast.Each(operator, operands, bindings, where, p):
            whole = ast.Quantified(
                "forall" if operator == "and" else "exists",
                bindings,
                _with_variables(operands, bindings),
                where and _with_variables((where,), bindings),
                p,
            )
            return _quantified(whole), _QUANTIFIER
        case ast.Arithmetic("^", base, exponent):
            text = _within(base, _PRIMARY)
            text = f"({text})" if text.startswith("-") else text
            return f"{text}^{_within(exponent, _PRIMARY - 1)}", _PRIMARY - 1
        case ast.Truth(value):
            return str(value).lower(), _PRIMARY
        case ast.Atom(name, terms) | ast.Apply(name, terms) | ast.Column(name, terms):
            inside = f"({', '.join(map(show, terms))})" if terms else ""
            return show_name(name) + inside, _PRIMARY
        case ast.Arithmetic(operator, left, right):
            level = _TIGHTNESS[operator]
            return f"{_within(left, level)} {operator} {_within(right, level + 1)}", level
        case ast.Comparison(operator, left, right):
            return f"{show(left)} {operator} {show(right)}", _COMPARISON
        case ast.Missing(column):
            return f"missing({show(column)})", _PRIMARY
        case ast.Member(term, domain):
            return f"{show(term)} in {show_name(domain)}", _COMPARISON
        case ast.Not(operand):
            return f"not {_within(operand, _NOT)}", _NOT
        case ast.Connective(operator, operands):
            level = _TIGHTNESS[operator]
            parts = [_within(operand, level + 1) for operand in operands[:-1]]
            parts.append(_within(operands[-1], level if operator == "->" else level + 1))
            return f" {operator} ".join(parts), level
    return _quantified(tree), _QUANTIFIER


def _within(tree: ast.Tree, least: int) -> str:
    text, level = _show(tree)
    return text if level >= least else f"({text})"


def _quantified(formula: ast.Quantified) -> str:
    words = [formula.quantifier, ", ".join(map(_binding, formula.bindings))]
    if formula.p:
        schedule = "..".join(dict.fromkeys(map(_number, formula.p)))
        words.insert(1, f"[p = {schedule}]")
    if formula.guard is not None:
        words += ["where", _within(formula.guard, _QUANTIFIER + 1)]
    return f"{' '.join(words)}: {show(formula.body)}"


def _aggregate(total: ast.Aggregate) -> str:
    guard = total.guard or ast.Truth(True)
    guard = guard if total.term is None else ast.conjunction(guard, total.body)
    where = "" if guard == ast.Truth(True) else f" where {_within(guard, _QUANTIFIER + 1)}"
    word, inner = ("count", total.body) if total.term is None else ("sum", total.term)
    return f"{word}({', '.join(map(_binding, total.bindings))}{where}: {show(inner)})"


def _with_variables(
    cases: tuple[ast.AnyTree, ...], bindings: tuple[ast.Binding, ...]
) -> ast.AnyTree:
    """What the cases were written as. In the fullest of them, no inner range is empty."""
    names = {binding.name for binding in bindings}

    def variable(node: ast.Tree) -> ast.Tree | None:
        if isinstance(node, ast.Constant) and node.element:
            return ast.rewrite(node.element, variable)
        name = node.stands_for if isinstance(node, ast.Value | ast.Constant) else None
        return ast.Name(name) if name in names else None

    return ast.rewrite(max(cases, key=lambda case: sum(1 for _ in ast.walk(case))), variable)


def _binding(binding: ast.Binding) -> str:
    if isinstance(values := binding.values, range):
        return f"{show_name(binding.name)} in {values.start}..{values.stop - 1}"
    if values is not None:
        return f"{show_name(binding.name)} in {{{', '.join(show(ast.Value(v)) for v in values)}}}"
    if binding.domain is None or binding.domain == ast.IMPLICIT_DOMAIN:
        return show_name(binding.name)
    return f"{show_name(binding.name)} in {show_name(binding.domain)}"


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")
