"""Gives every name in a formula its meaning, and checks the types."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from contreason.diagnostics import Diagnostic, Faults, InputError, Span, listing, suggest
from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.loading.domains import AlreadyReportedError
from contreason.knowledge.loading.formulas import columns, value_variables
from contreason.knowledge.loading.formulas.calculations import Calculations
from contreason.knowledge.loading.inference import looks_like_variable
from contreason.language import syntax as ast
from contreason.language.arithmetic import BUILT_IN
from contreason.language.arrays import indices_of
from contreason.language.parsing.tokens import hyphen_error, hyphen_hint
from contreason.language.printer import show, show_name

MAX_VARIABLES = 32
_WHOLE_NUMBER = re.compile("-?[0-9]{1,100}")
Scope = Mapping[str, Domain]


class Resolver:
    """`failed` holds names whose declarations have errors; their uses add none."""

    def __init__(self, kb: KnowledgeBase, faults: Faults, failed: Collection[str] = ()) -> None:
        self.kb, self._faults, self._failed = kb, faults, failed
        self.notes: list[Diagnostic] = []
        self.copies = 0
        """How often the current formula's variables over values have been written out."""
        self._calculations = Calculations(self)
        self._values = {
            value
            for symbol in kb.symbols.values()
            if isinstance(symbol.values, tuple)
            for value in symbol.values
        }

    def closed(self, formula: ast.Formula, *, quantify: bool = True) -> ast.Formula:
        """The typed formula. With `quantify`, free variables such as `X` become universal."""
        free: dict[str, Span | None] = {}
        self.copies = 0
        for name in self._free_names(formula, frozenset()) if quantify else ():
            free.setdefault(name.text, name.span)
        if free:
            bindings = tuple(ast.Binding(name, span=span) for name, span in free.items())
            formula = ast.Quantified("forall", bindings, formula, span=formula.span)
        return self.formula(formula, {})

    def closed_term(self, term: ast.Term) -> ast.Term:
        """The typed term, which has no free variables."""
        return self._calculations.typed(term, {}).term

    def free_variables(self, formula: ast.Formula) -> list[str]:
        """Those that `closed` would make universal."""
        return list(dict.fromkeys(name.text for name in self._free_names(formula, frozenset())))

    def _free_names(self, tree: ast.Tree, bound: frozenset[str]) -> Iterator[ast.Name]:
        if isinstance(tree, ast.Binder):
            bound |= {binding.name for binding in tree.bindings}
        elif isinstance(tree, ast.Name) and tree.text not in bound and self._is_variable(tree.text):
            yield tree
        for child in ast.children(tree):
            # Beside a column, a name such as "S" is a cell's text.
            if not (isinstance(child, ast.Name) and self._compares_columns(tree)):
                yield from self._free_names(child, bound)

    def _compares_columns(self, tree: ast.Tree) -> bool:
        nodes = ast.terms_in(tree) if isinstance(tree, ast.Comparison) else ()
        return any(columns.sorts_with_column(self.kb, node) for node in nodes)

    def column(self, use: ast.Atom | ast.Apply, scope: Scope) -> ast.Column:
        owner = self.sort_of(use.arguments[0], scope)
        sorts = columns.sorts_with_column(self.kb, use)
        sort = next((sort for sort in sorts if owner and sort.name == owner.name), sorts[0])
        row = self.individual(use.arguments[0], self.kb.domains[sort.name], scope)
        return columns.column_of(sort, use, row)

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

    def _is_variable(self, name: str) -> bool:
        symbol = self.kb.symbols.get(name)
        sorts = (sort for sort in self.kb.sorts.values() if sort.name != ast.IMPLICIT_DOMAIN)
        return looks_like_variable(name) and not (
            name in self._values
            or (symbol is not None and symbol.values is not None)
            or (symbol is not None and symbol.kind == "function" and not symbol.domains)
            or any(name in sort.rows_named for sort in sorts)
        )

    def formula(self, formula: ast.Formula, scope: Scope) -> ast.Formula:
        with self._faults:
            match formula:
                case ast.Atom("missing", (ast.Apply() as use,)) if "missing" not in self.kb.symbols:
                    if not columns.sorts_with_column(self.kb, use):
                        self._symbol(use, "column")
                        raise InputError(
                            "'missing' takes a column, as in missing(Age(x))", use.span
                        )
                    return ast.Missing(self.column(use, scope), span=formula.span)
                case ast.Atom() if columns.sorts_with_column(self.kb, formula):
                    return columns.as_truth(self.kb, self.column(formula, scope))
                case ast.Comparison() if self._calculations.is_needed(formula, scope):
                    return self._calculations.comparison(formula, scope)
                case ast.Comparison(_, left, right) if self._compares_columns(formula):
                    left, right = (self._beside_a_column(side, scope) for side in (left, right))
                    return columns.typed(
                        self.kb, replace(formula, left=left, right=right), self.notes
                    )
                case ast.Atom():
                    return self._atom(formula, scope)
                case ast.Not(operand):
                    return replace(formula, operand=self.formula(operand, scope))
                case ast.Connective(_, operands):
                    return replace(
                        formula, operands=tuple(self.formula(o, scope) for o in operands)
                    )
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
        symbol = self._symbol(atom, "predicate")
        if symbol.values is not None:
            hint = f"compare it: {show(atom)} = {symbol.values[0]}"
            raise InputError(f"'{symbol.name}' has a value, not a truth", atom.span, hint)
        if symbol.kind == "function":
            hint = f"compare it: {show(atom)} > 0"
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
        return ast.Atom(atom.symbol, self._arguments(atom, symbol, scope), span=atom.span)

    def _symbol(self, use: ast.Atom | ast.Apply, wanted: str) -> Symbol:
        if use.symbol in self.kb.symbols:
            return self.kb.symbols[use.symbol]
        if use.symbol in self._failed:
            raise AlreadyReportedError
        if use.symbol == "missing" and any(sort.tables for sort in self.kb.sorts.values()):
            raise InputError("'missing' takes a column, as in missing(Age(x))", use.span)
        titles = [
            t for sort in self.kb.sorts.values() for table in sort.all_tables for t in table.header
        ]
        hint = suggest(use.symbol, [*titles, *self.kb.symbols]) or f"declare it with '{wanted}'"
        if wanted == "concept" and use.span and "<=" in use.span.text:
            hint += "; and write the implication 'a <= b' as 'b -> a'"
        self._refuse_bare_column(use.symbol, use.span)
        if use.symbol in self.kb.domains:
            hint = f"'{use.symbol}' is a domain: write 'x in {use.symbol}'"
        raise InputError(
            f"unknown {wanted} '{use.symbol}'", use.span, hyphen_hint(use.span) or hint
        )

    def _refuse_bare_column(self, name: str, span: Span | None) -> None:
        if any(sort.find(name) for sort in self.kb.sorts.values()):
            hint = f"write {show_name(name)}(X)"
            raise InputError(f"the column '{name}' is a function of one row", span, hint)

    def domain(self, name: str, span: Span | None) -> Domain:
        if name in self.kb.domains:
            return self.kb.domains[name]
        if name in self._failed:
            raise AlreadyReportedError
        raise InputError(f"unknown domain '{name}'", span, suggest(name, self.kb.domains))

    def require_arity(self, use: ast.Atom | ast.Apply, symbol: Symbol) -> None:
        wanted, given = len(symbol.domains), len(use.arguments)
        if wanted != given:
            message = f"'{symbol.name}' takes {wanted} argument{'s' * (wanted != 1)}, not {given}"
            raise InputError(message, use.span, f"it is introduced at {symbol.span}")

    def _arguments(
        self, use: ast.Atom | ast.Apply, symbol: Symbol, scope: Scope
    ) -> tuple[ast.Term, ...]:
        self.require_arity(use, symbol)
        faults, terms = Faults(), []
        for term, name in zip(use.arguments, symbol.domains, strict=True):
            with faults:
                if symbol.is_defined and self._may_be_calculated(term, name):
                    terms.append(term)
                    continue
                terms.append(self.individual(term, self.kb.domains[name], scope))
        if len(terms) < len(symbol.domains):
            raise InputError(faults.found)
        return tuple(terms)

    def _may_be_calculated(self, term: ast.Term, domain: str) -> bool:
        """Whether it is a number that the file does not name, in a domain that none declares."""
        is_new = isinstance(term, ast.Value) and domain == ast.IMPLICIT_DOMAIN
        return is_new and str(term.value) not in self.kb.sorts[domain].rows_named  # type: ignore[union-attr]

    def individual(self, term: ast.Term, domain: Domain, scope: Scope) -> ast.Term:
        self._require_element(term)
        if not isinstance(term, ast.Name | ast.Value):
            names = (n.text for n in ast.walk(term) if isinstance(n, ast.Name))
            if scope.keys().isdisjoint(names) and (error := hyphen_error(term.span)):
                raise error
            hint = "for a number as an argument, declare its place as R, as in: predicate high(R)"
            if isinstance(term, ast.Arithmetic):
                hint = f"calculate in a guard: forall next where next = {show(term)}: ..."
            if term.span and term.span.text.lstrip().startswith("evidence"):
                hint = f"write it without brackets: evidence {show(term)}"
            raise InputError(f"'{show(term)}' is not an individual", term.span, hint)
        name = term.text if isinstance(term, ast.Name) else str(term.value)
        stands_for = term.stands_for if isinstance(term, ast.Value) else None
        if name in scope and not stands_for:
            if not domain.includes(scope[name]):
                message = (
                    f"'{name}' ranges over {scope[name].name}, but {domain.name} is needed here"
                )
                raise InputError(message, term.span)
            return ast.Variable(name, span=term.span)
        sort = self.kb.sorts[domain.sort]
        rows = sort.rows_named.get(name, [])
        if len(rows) > 1:
            message = f"{len(rows)} rows of '{sort.name}' are named '{name}'"
            raise InputError(message, term.span, "give the table an 'id' column of unique names")
        if rows and (domain.is_root or rows[0] in domain.member_set):
            element = term.element if isinstance(term, ast.Name) else None
            return ast.Constant(
                name, sort.name, rows[0], span=term.span, stands_for=stands_for, element=element
            )
        if (owner := self.sort_of(term, scope)) is not None:
            raise InputError(f"'{name}' is in {owner.name}, but not in {domain.name}", term.span)
        if dimensions := indices_of(name, self.kb.inputs):
            hint = f"write {name}" + "".join(f"[{indices[0]}]" for indices in dimensions)
            raise InputError(f"'{name}' is an array, so it needs an index", term.span, hint)
        if looks_like_variable(name) and term.span and term.span.text.lstrip().startswith("define"):
            hint = f"without a body, only a capital letter is a variable: write {name.upper()}"
        elif looks_like_variable(name):
            hint = "a fact is about named individuals; write 'rule' for a general statement"
        else:
            hint = (
                suggest(name, [*scope, *sort.rows_named]) or f"for a variable: forall {name}: ..."
            )
        raise InputError(f"unknown individual '{name}'", term.span, hint)

    def _require_element(self, term: ast.Term) -> None:
        """If the term has indices, they must be numbers that its array has."""
        element = term.element if isinstance(term, ast.Name) else term
        if not isinstance(element, ast.Element) or self.sort_of(term, {}):
            return
        if not (dimensions := indices_of(element.array, self.kb.inputs)):
            hint = f"declare it: input {show_name(element.array)}[0..9] in Image"
            raise InputError(f"unknown array '{element.array}'", term.span, hint)
        if element is term:
            hint = f"bind it to numbers, as in: forall i in {dimensions[0][0]}..{dimensions[0][-1]}"
            message = f"an index of '{show(term)}' is no number or variable over numbers"
            raise InputError(message, term.span, hint)
        declared = "".join(f"[{indices[0]}..{indices[-1]}]" for indices in dimensions)
        message = f"'{show(term)}' is outside the array {show_name(element.array)}{declared}"
        raise InputError(
            message, term.span, "narrow the variable's range, or guard it with 'where'"
        )

    def sort_of(self, term: ast.Term, scope: Scope) -> Domain | None:
        if not isinstance(term, ast.Name):
            return None
        if term.text in scope:
            return self.kb.domains[scope[term.text].sort]
        owners = (sort for sort in self.kb.sorts.values() if term.text in sort.rows_named)
        return next((self.kb.domains[sort.name] for sort in owners), None)

    def stands_for_individual(self, name: str, binder: ast.Binder, scope: Scope) -> bool:
        return any(self.needs(name, binder, scope, outermost=True))

    def bound(self, formula: ast.Binder, scope: Scope) -> tuple[tuple[ast.Binding, ...], Scope]:
        """Its bindings with their domains, and the scope inside it."""
        names = [binding.name for binding in formula.bindings]
        inner = {name: domain for name, domain in scope.items() if name not in names}
        shared: Domain | None = None
        for binding in reversed(formula.bindings):
            if names.count(binding.name) > 1:
                raise InputError(f"'{binding.name}' is bound twice here", binding.span)
            if binding.domain is not None:
                inner[binding.name] = shared = self.domain(binding.domain, binding.span)
                continue
            needs = list(self.needs(binding.name, formula, inner, outermost=True))
            # `x, y in D` puts both in D, unless x is used as something else.
            if shared and all(need.sort == shared.sort for need in needs):
                inner[binding.name] = shared
            elif needs:
                inner[binding.name] = next((n for n in needs if _within_all(n, needs)), needs[0])
        for binding in formula.bindings:
            if binding.name not in inner:
                inner[binding.name] = self._fallback_domain(binding, formula, inner)
        if len(inner) > MAX_VARIABLES:
            message = f"{len(inner)} variables are in scope here, and the limit is {MAX_VARIABLES}"
            raise InputError(message, formula.span, "name a part of the rule with a new predicate")
        return tuple(replace(b, domain=inner[b.name].name) for b in formula.bindings), inner

    def _quantified(self, formula: ast.Quantified, scope: Scope) -> ast.Formula:
        if cases := value_variables.written_out(self, formula, scope):
            return value_variables.quantified(self, formula, cases, scope)
        bindings, inner = self.bound(formula, scope)
        guard = None if formula.guard is None else self.guard(formula.guard, inner)
        return _merged(
            ast.Quantified(
                formula.quantifier,
                bindings,
                self.formula(formula.body, inner),
                guard,
                formula.p,
                span=formula.span,
            )
        )

    def needs(
        self, name: str, tree: ast.Tree, scope: Scope, *, outermost: bool = False
    ) -> Iterator[Domain]:
        """The domains that the uses of a variable ask for."""
        variable = ast.Name(name)
        match tree:
            case ast.Quantified() | ast.Aggregate() if not outermost and any(
                b.name == name for b in tree.bindings
            ):
                return
            case ast.Atom(symbol, terms) | ast.Apply(symbol, terms) if symbol in self.kb.symbols:
                places = zip(terms, self.kb.symbols[symbol].domains, strict=False)
                yield from (
                    self.kb.domains[domain]
                    for term, domain in places
                    if term == variable and domain in self.kb.domains
                )
            case ast.Atom(_, (term,)) | ast.Apply(_, (term,)) if term == variable:
                if len(sorts := columns.sorts_with_column(self.kb, tree)) == 1:
                    yield self.kb.domains[sorts[0].name]
            case ast.Member(term, domain) if term == variable and domain in self.kb.domains:
                yield self.kb.domains[self.kb.domains[domain].sort]
            case ast.Comparison(_, left, right) | ast.Apply("distance", (left, right)) if (
                variable in (left, right)
            ):
                if sort := self.sort_of(right if left == variable else left, scope):
                    yield sort
        for child in ast.children(tree):
            yield from self.needs(name, child, scope)

    def _fallback_domain(self, binding: ast.Binding, formula: ast.Binder, scope: Scope) -> Domain:
        if need := next(self.needs(binding.name, formula, scope, outermost=True), None):
            return need
        if len(self.kb.sorts) == 1:
            return self.kb.domains[next(iter(self.kb.sorts))]
        for node in ast.walk(formula):
            if (
                isinstance(node, ast.Atom | ast.Apply)
                and node.symbol not in BUILT_IN
                and not columns.sorts_with_column(self.kb, node)
            ):
                self._symbol(node, "predicate")
        hint = f"write 'forall {binding.name} in Domain: ...'"
        raise InputError(f"cannot tell the domain of '{binding.name}'", binding.span, hint)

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
        sort = next(
            filter(None, (self.sort_of(side, scope) for side in [*variables, *sides])), None
        )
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
        sort = self.kb.sorts[domain.sort]
        if not self.is_numbered(sort.name):
            hint = hyphen_hint(term.span) or "only a domain of numbers, such as 1..4, has an order"
            raise InputError("individuals are compared with '=' or '!='", comparison.span, hint)
        return ast.Numeral(self.individual(term, domain, scope), sort.name, span=term.span)

    def is_numbered(self, sort: str) -> bool:
        """Whether its individuals are listed whole numbers."""
        found = self.kb.sorts[sort]
        return found.source == "names" and all(map(_WHOLE_NUMBER.fullmatch, found.individuals))

    def is_valued(self, term: ast.Term, scope: Scope) -> bool:
        if isinstance(term, ast.Name) and term.text not in scope:
            symbol = self.kb.symbols.get(term.text)
            return symbol is not None and symbol.values is not None
        return isinstance(term, ast.Apply | ast.Arithmetic)

    def value(self, term: ast.Term, scope: Scope) -> ast.Term:
        self._require_element(term)
        match term:
            case ast.Name(name) if name in scope or (term.element and self.sort_of(term, scope)):
                message = f"'{name}' is an individual, not a value"
                raise InputError(message, term.span, "apply a concept to it")
            case ast.Name(name) if self.is_valued(term, scope) or name in self._failed:
                return self.value(ast.Apply(name, (), span=term.span), scope)
            case ast.Name(name) if name in self._values:
                return ast.Value(name, span=term.span)
            case ast.Name(name) if name not in self.kb.symbols:
                self._refuse_bare_column(name, term.span)
                known = [*self.kb.symbols, *map(str, self._values)]
                hint = hyphen_hint(term.span) or suggest(name, sorted(known))
                raise InputError(f"unknown name '{name}'", term.span, hint)
            case ast.Name(name) | ast.Apply(name):
                use = term if isinstance(term, ast.Apply) else ast.Apply(name, (), span=term.span)
                symbol = self._symbol(use, "concept")
                if symbol.kind == "function":
                    self.require_arity(use, symbol)
                if symbol.values is None:
                    message = f"'{name}' is true or false, not a value"
                    raise InputError(message, term.span, "formulas are compared with '<->'")
                return replace(use, arguments=self._arguments(use, symbol, scope))
            case ast.Arithmetic(_, left, right):
                left, right = self.value(left, scope), self.value(right, scope)
                self.require_numbers(left, right)
                return replace(term, left=left, right=right)
        return term

    def require_numbers(self, *terms: ast.Term) -> None:
        for term in terms:
            named = isinstance(term, ast.Value) and isinstance(term.value, str)
            if named or (isinstance(term, ast.Apply) and not self.kb.symbols[term.symbol].numeric):
                raise InputError(f"'{show(term)}' is not a number", term.span)

    def _require_value(self, symbol: Symbol, value: ast.Value) -> None:
        values = symbol.values or ()
        is_name = isinstance(value.value, str)
        if (is_name and symbol.numeric) or (not symbol.numeric and value.value not in values):
            hint = "its values are numbers" if symbol.numeric else listing(map(str, values))
            raise InputError(
                f"'{symbol.name}' never has the value '{value.value}'", value.span, hint
            )


def _within_all(domain: Domain, others: list[Domain]) -> bool:
    return all(other.includes(domain) for other in others)


def _merged(outer: ast.Quantified) -> ast.Quantified:
    """`forall x: forall y:` is `forall x, y:`."""
    inner = outer.body
    if not isinstance(inner, ast.Quantified) or outer.guard is not None:
        return outer
    names = [binding.name for binding in outer.bindings + inner.bindings]
    if (inner.quantifier, inner.p) != (outer.quantifier, outer.p) or len(set(names)) < len(names):
        return outer
    return replace(inner, bindings=outer.bindings + inner.bindings, span=outer.span)
