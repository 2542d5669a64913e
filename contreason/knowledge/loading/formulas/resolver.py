"""Resolves a formula as it is written to one whose names have their meanings and types."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from contreason.diagnostics import Diagnostic, Faults, InputError, Span, listing
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.loading.formulas import columns, value_variables
from contreason.knowledge.loading.formulas.bindings import bound
from contreason.knowledge.loading.formulas.calculations import Calculations
from contreason.knowledge.loading.formulas.scopes import unbound_terms
from contreason.knowledge.loading.formulas.terms import MISSING_TAKES_A_COLUMN, Scope, Terms
from contreason.language import syntax as ast
from contreason.language.parsing.tokens import hyphen_error
from contreason.language.printer import show


class Resolver(Terms):
    """A fault in one part of a formula goes to `faults`, and the other parts are still checked."""

    def __init__(self, kb: KnowledgeBase, faults: Faults, failed: Collection[str] = ()) -> None:
        super().__init__(kb, failed)
        self._faults, self._calculations = faults, Calculations(self)
        self.notes: list[Diagnostic] = []
        self.copies = 0
        """How often the current formula's variables over values have been written out."""

    def closed(self, formula: ast.Formula, *, quantify: bool = True) -> ast.Formula:
        """The typed formula. With `quantify`, free variables such as `X` become universal."""
        self.copies = 0
        if quantify and (free := self._free(formula)):
            bindings = tuple(ast.Binding(name, span=span) for name, span in free.items())
            formula = ast.Quantified("forall", bindings, formula, span=formula.span)
        return self.formula(formula, {})

    def free_variables(self, formula: ast.Formula) -> list[str]:
        """Those that `closed` would make universal."""
        return list(self._free(formula))

    def _free(self, formula: ast.Formula) -> dict[str, Span | None]:
        free: dict[str, Span | None] = {}
        for term, parent in unbound_terms(formula):
            # Beside a column, a name such as "S" is a cell's text.
            if (
                isinstance(term, ast.Name)
                and not self._compares_columns(parent)
                and self.is_variable(term.text)
            ):
                free.setdefault(term.text, term.span)
        return free

    def closed_term(self, term: ast.Term) -> ast.Term:
        """The typed term, which has no free variables."""
        return self._calculations.typed(term, {}).term

    def _compares_columns(self, tree: ast.Tree) -> bool:
        nodes = ast.terms_in(tree) if isinstance(tree, ast.Comparison) else ()
        return any(columns.sorts_with_column(self.kb, node) for node in nodes)

    def _beside_a_column(self, term: ast.Term, scope: Scope) -> ast.Term:
        match term:
            case ast.Apply() if columns.sorts_with_column(self.kb, term):
                return self.column(term, scope)
            case ast.Arithmetic(_, left, right):
                left, right = (self._beside_a_column(side, scope) for side in (left, right))
                is_text = isinstance(left, ast.Value) and isinstance(left.value, str)
                if is_text and (error := hyphen_error(term.span)):
                    raise error
                return replace(term, left=left, right=right)
            case ast.Name(text) if not self.is_valued(term, scope) or self.kb.symbols[text].domains:
                return ast.Value(text, span=term.span)
        return term if isinstance(term, ast.Value) else self.value(term, scope)

    def formula(self, formula: ast.Formula, scope: Scope) -> ast.Formula:
        with self._faults:
            match formula:
                case ast.Atom("missing", (ast.Apply() as use,)) if "missing" not in self.kb.symbols:
                    if not columns.sorts_with_column(self.kb, use):
                        self.symbol(use, "column")
                        raise InputError(MISSING_TAKES_A_COLUMN, use.span)
                    return ast.Missing(self.column(use, scope), span=formula.span)
                case ast.Atom() if columns.sorts_with_column(self.kb, formula):
                    return columns.as_truth(self.kb, self.column(formula, scope))
                case ast.Comparison() if self._calculations.is_needed(formula, scope):
                    return self._calculations.comparison(formula, scope)
                case ast.Comparison(_, left, right) if self._compares_columns(formula):
                    left, right = (self._beside_a_column(side, scope) for side in (left, right))
                    test = replace(formula, left=left, right=right)
                    return columns.typed(self.kb, test, self.notes)
                case ast.Atom():
                    return self._atom(formula, scope)
                case ast.Not(operand):
                    return replace(formula, operand=self.formula(operand, scope))
                case ast.Connective(_, operands):
                    operands = tuple(self.formula(operand, scope) for operand in operands)
                    return replace(formula, operands=operands)
                case ast.Quantified():
                    return self._quantified(formula, scope)
                case ast.Member(term, name):
                    root = self.kb.domains[self.domain(name, formula.span).sort]
                    return replace(formula, term=self.individual(term, root, scope))
                case ast.Comparison():
                    return self._comparison(formula, scope)
            return formula
        return ast.Truth(True)

    def _atom(self, atom: ast.Atom, scope: Scope) -> ast.Formula:
        symbol = self.symbol(atom, "predicate")
        if symbol.values is not None or symbol.kind == "function":
            hint = f"compare it: {show(atom)} " + (
                f"= {symbol.values[0]}" if symbol.values else "> 0"
            )
            raise InputError(f"'{symbol.name}' has a value, not a truth", atom.span, hint)
        if symbol.is_real:
            return self._calculations.atom(atom, symbol, scope)
        for place, term in enumerate(atom.arguments if symbol.is_defined else ()):
            name = getattr(term, "symbol", getattr(term, "text", ""))
            if name not in scope and name in self.kb.symbols and self.kb.symbols[name].values:
                # A concept or label as an argument stands for whichever value it has.
                value = ast.Name(f"value_{place + 1}", span=term.span)
                terms = (*atom.arguments[:place], value, *atom.arguments[place + 1 :])
                body = ast.conjunction(
                    ast.Comparison("=", term, value, span=term.span), replace(atom, arguments=terms)
                )
                some = ast.Quantified("exists", (ast.Binding(value.text),), body, span=atom.span)
                return self.formula(some, scope)
        return ast.Atom(atom.symbol, self.arguments(atom, symbol, scope), span=atom.span)

    def _quantified(self, formula: ast.Quantified, scope: Scope) -> ast.Formula:
        if cases := value_variables.written_out(self, formula, scope):
            return value_variables.quantified(self, formula, cases, scope)
        bindings, inner = bound(self, formula, scope)
        guard = None if formula.guard is None else self.guard(formula.guard, inner)
        body, span = self.formula(formula.body, inner), formula.span
        return _merged(
            ast.Quantified(formula.quantifier, bindings, body, guard, formula.p, span=span)
        )

    def guard(self, written: ast.Formula, scope: Scope) -> ast.Formula:
        guard = self.formula(written, scope)
        for atom in self.kb.learned_atoms(guard):
            hint = "use '->' (or 'and' under exists), or declare it as a 'fixed predicate'"
            self._faults.add(
                f"a guard cannot use '{atom.symbol}', which is learned", atom.span, hint
            )
        if not self.kb.is_crisp(guard) and not any(self.kb.learned_atoms(guard)):
            hint = "write distance(a, b) < 0.1, or use '->'"
            self._faults.add("a guard is true or false, so it cannot use '~='", guard.span, hint)
        return guard

    def _comparison(self, comparison: ast.Comparison, scope: Scope) -> ast.Formula:
        sign, sides = comparison.operator, (comparison.left, comparison.right)
        variables = [s for s in sides if isinstance(s, ast.Name) and s.text in scope]
        valued = any(self.is_valued(side, scope) for side in sides)
        sort = next(filter(None, (self.sort_of(s, scope) for s in [*variables, *sides])), None)
        calculates = sign not in ("=", "!=") or any(isinstance(s, ast.Arithmetic) for s in sides)
        if calculates and self._is_about_individuals(comparison, scope):
            left, right = (self._number(side, scope, comparison) for side in sides)
            return replace(comparison, left=left, right=right)
        if sort is not None and not valued:
            left, right = (self.individual(side, sort, scope) for side in sides)
            return replace(comparison, left=left, right=right)
        left, right = (self.value(side, scope) for side in sides)
        if calculates:
            self.require_numbers(left, right)
        for one, other in ((left, right), (right, left)):
            if isinstance(one, ast.Apply) and isinstance(other, ast.Value) and sign in ("=", "!="):
                self._require_value(self.kb.symbols[one.symbol], other)
        return replace(comparison, left=left, right=right)

    def _is_about_individuals(self, comparison: ast.Comparison, scope: Scope) -> bool:
        terms = (node for node in ast.walk(comparison) if isinstance(node, ast.Name | ast.Apply))
        individuals = False
        for term in terms:
            if self.is_valued(term, scope):
                return False
            individuals |= self.sort_of(term, scope) is not None
        return individuals

    def _number(self, term: ast.Term, scope: Scope, comparison: ast.Comparison) -> ast.Term:
        """A term in which each individual stands for the number that names it."""
        if isinstance(term, ast.Arithmetic):
            left, right = (self._number(s, scope, comparison) for s in (term.left, term.right))
            return replace(term, left=left, right=right)
        if (domain := self.sort_of(term, scope)) is None:
            self.require_numbers(number := self.value(term, scope))
            return number
        self.require_order(domain.sort, comparison, term.span)
        return ast.Numeral(self.individual(term, domain, scope), domain.sort, span=term.span)

    def _require_value(self, symbol: Symbol, value: ast.Value) -> None:
        values = symbol.values or ()
        is_name = isinstance(value.value, str)
        if (is_name and symbol.numeric) or (not symbol.numeric and value.value not in values):
            hint = "its values are numbers" if symbol.numeric else listing(map(str, values))
            raise InputError(
                f"'{symbol.name}' never has the value '{value.value}'", value.span, hint
            )


def _merged(outer: ast.Quantified) -> ast.Quantified:
    """`forall x: forall y:` is `forall x, y:`."""
    inner = outer.body
    if not isinstance(inner, ast.Quantified) or outer.guard is not None:
        return outer
    names = [binding.name for binding in outer.bindings + inner.bindings]
    if (inner.quantifier, inner.p) != (outer.quantifier, outer.p) or len(set(names)) < len(names):
        return outer
    return replace(inner, bindings=outer.bindings + inner.bindings, span=outer.span)
