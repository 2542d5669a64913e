"""The terms of one clause as atoms, formulas and arithmetic."""

from __future__ import annotations

from collections.abc import Container
from itertools import count

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.prolog import subset
from contreason.language.prolog.names import name_of
from contreason.language.prolog.subset import outside
from contreason.language.prolog.terms import Term

DECIMALS = 15
"""ProbLog rounds each number that it stores to so many."""
CALL = "call"
"""The predicate that stands for a goal whose name is in a variable."""
CUT = " (cut)"
"""Ends the symbol of a goal under the library's `cut`. Its first argument is the index."""
_CUTS = (("cut", 1), ("cut", 2))
_CHOSEN_BY_NETWORK = "in a .fol file, declare a concept: concept digit(Image) in 0..9"


def signature(term: Term) -> tuple[str, int]:
    return term.text.strip("'"), len(term.arguments)


def negated(term: Term) -> Term | None:
    return term.arguments[0] if term.is_a("\\+", 1) or term.is_a("not", 1) else None


class Goals:
    """Each `_` is a variable of its own.

    Args:
        clause: The whole term.
        libraries: Those that its file has loaded so far.
    """

    def __init__(self, clause: Term, libraries: Container[str] = ()) -> None:
        self._cuts = _CUTS if "cut" in libraries else ()
        written = (f"_{number}" for number in count(1))
        taken = {term.text for term in _within(clause)}
        self._quoted = {name_of(text) for text in taken if text[0] == "'"}
        self._anonymous = (name for name in written if name not in taken)

    def atom(self, term: Term) -> ast.Atom:
        if term.kind == "variable":
            raise InputError(f"expected an atom, but found the variable {term.text}", term.span)
        if term.kind != "compound" or term.is_a(",") or term.is_a(";"):
            found = f"the {term.kind} {term.text[:40]}" if not term.arguments else f"'{term.text}'"
            raise InputError(f"expected an atom, but found {found}", term.span)
        if (key := signature(term)) in subset.REFUSED:
            raise outside(subset.REFUSED[key], term.span)
        if key in self._cuts:
            raise InputError("the library's cut can only be called, in a body", term.span)
        arguments = tuple(map(self.argument, term.arguments))
        return ast.Atom(name_of(term.text), arguments, span=term.span)

    def argument(self, term: Term) -> ast.Variable | ast.Value:
        if term.kind == "variable":
            name = next(self._anonymous) if term.text == "_" else term.text
            while name in self._quoted:  # The loader would take the atom for the variable.
                name += "'"
            return ast.Variable(name, span=term.span)
        if term.kind == "number":
            return ast.Value(round(term.number, DECIMALS), span=term.span)
        if term.arguments:
            is_sum = signature(term) in subset.FUNCTIONS
            hint = (
                "calculate it first, with 'is'" if is_sum else "make its arguments the atom's own"
            )
            name = "{}/{}".format(*signature(term))
            raise outside(f"the function symbol {name}", term.span, hint)
        return ast.Value(name_of(term.text), span=term.span)

    def formula(self, term: Term) -> ast.Formula:
        key, span, parts = signature(term), term.span, term.arguments
        name = key[0]
        if term.is_a(",") or term.is_a(";"):
            operator = "and" if name == "," else "or"
            return ast.Connective(operator, tuple(map(self.formula, parts)), span=span)
        if term.kind == "variable":
            return ast.Atom(CALL, tuple(map(self.argument, (term, *parts))), span=span)
        if term.kind != "compound":
            return self.atom(term)
        if operand := negated(term):
            return ast.Not(self.formula(operand), span=span)
        if key in subset.CONTROL and parts:
            goal, *more = parts
            if more and (goal.is_a(",") or goal.is_a(";")):
                raise InputError(f"{name} adds arguments to one goal only", span)
            return self.formula(goal._replace(arguments=(*goal.arguments, *more)))
        if key in subset.CONTROL or key in subset.PRINTING:
            return ast.Truth(name not in ("fail", "false"), span=span)
        if key == ("forall", 2):
            case, claim = map(self.formula, parts)
            return ast.Not(ast.Connective("and", (case, ast.Not(claim, span=span))), span=span)
        if key in subset.INFIX_TESTS:
            left = self.arithmetic if key in subset.CALCULATED else self.argument
            right = self.arithmetic if name == "is" else left
            return ast.Comparison(name, left(parts[0]), right(parts[1]), span=span)
        if key in subset.NAMED_TESTS:
            first, *others = map(self.argument, parts)
            return ast.Comparison(name, first, ast.Vector(tuple(others)), span=span)
        if key in self._cuts:
            rule = self.atom(parts[0])
            index = self.argument(parts[1] if parts[1:] else Term("variable", "_", span))
            return ast.Atom(rule.symbol + CUT, (index, *rule.arguments), span=span)
        if key in _CUTS and parts[0].arguments:
            hint = "add this line above it, in this file: ':- use_module(library(cut)).'"
            raise InputError("cut comes from a library that is not loaded", span, hint)
        if key in subset.CHANGES_PROGRAM:
            raise outside(f"changing the program with {name}/1", span)
        if key in (("query", 1), ("evidence", 1), ("evidence", 2)):
            raise outside(
                f"{name}/{len(parts)} as a goal", span, "is a full stop missing before it?"
            )
        return self.atom(term)

    def arithmetic(self, term: Term) -> ast.Term:
        if term.kind in ("variable", "number"):
            return self.argument(term)
        name, arity = key = signature(term)
        if key not in subset.FUNCTIONS:
            what = f"{name}/{arity} is no arithmetic function" if arity else f"{name} is no number"
            raise InputError(what, term.span)
        operands, name = tuple(map(self.arithmetic, term.arguments)), name.replace("**", "^")
        if arity == 2 and name in ("+", "-", "*", "/", "^"):
            return ast.Arithmetic(name, *operands, span=term.span)
        return ast.Call(name, operands, span=term.span)

    def chance(self, term: Term) -> ast.Term:
        if term.is_a("t", 1) and term.arguments[0].kind == "variable":
            return ast.LearnedChance(0, span=term.span)
        if term.is_a("t", 1) and term.arguments[0].kind == "number":
            return ast.LearnedChance(term.arguments[0].number, span=term.span)
        if term.is_a("t"):
            hint = "write t(_) or t(0.3), in a clause of its own for each chance"
            raise outside("a learned chance with a function or with arguments", term.span, hint)
        if term.is_a("nn"):
            raise outside("DeepProbLog's nn(...)", term.span, _CHOSEN_BY_NETWORK)
        if term.text == "?" and term.kind == "compound":
            raise outside("a decision, '?::',", term.span, "for a learned chance, write t(_)::")
        if term.kind == "number":
            return ast.Value(term.number, span=term.span)
        if term.kind == "compound" and signature(term) not in subset.FUNCTIONS:
            what = "a distribution" if term.arguments else "a chance that is no number"
            raise outside(what, term.span)
        return self.arithmetic(term)


def _within(term: Term) -> list[Term]:
    found = [term]
    for part in found:
        found += part.arguments
    return found
