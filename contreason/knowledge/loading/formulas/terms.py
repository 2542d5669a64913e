"""Gives each name in a term its meaning: a symbol, an individual, a column or a value."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from contreason.diagnostics import Faults, InputError, Span, suggest
from contreason.knowledge.base import Domain, KnowledgeBase, Symbol
from contreason.knowledge.loading.domains import AlreadyReportedError
from contreason.knowledge.loading.formulas import columns
from contreason.knowledge.loading.inference import looks_like_variable
from contreason.language import syntax as ast
from contreason.language.arrays import indices_of
from contreason.language.parsing.tokens import hyphen_error, hyphen_hint
from contreason.language.printer import show, show_name

_WHOLE_NUMBER = re.compile("-?[0-9]{1,100}")
MISSING_TAKES_A_COLUMN = "'missing' takes a column, as in missing(Age(x))"
Scope = Mapping[str, Domain]


class Terms:
    """`failed` holds names whose declarations have errors; their uses add none."""

    def __init__(self, kb: KnowledgeBase, failed: Collection[str]) -> None:
        self.kb, self._failed = kb, failed
        listed = (s.values for s in kb.symbols.values() if isinstance(s.values, tuple))
        self._values = {value for values in listed for value in values}

    def is_variable(self, name: str) -> bool:
        symbol = self.kb.symbols.get(name)
        sorts = (sort for sort in self.kb.sorts.values() if sort.name != ast.IMPLICIT_DOMAIN)
        return looks_like_variable(name) and not (
            name in self._values
            or (symbol is not None and symbol.values is not None)
            or (symbol is not None and symbol.kind == "function" and not symbol.domains)
            or any(name in sort.rows_named for sort in sorts)
        )

    def symbol(self, use: ast.Atom | ast.Apply, wanted: str) -> Symbol:
        if use.symbol in self.kb.symbols:
            return self.kb.symbols[use.symbol]
        if use.symbol in self._failed:
            raise AlreadyReportedError
        if use.symbol == "missing" and any(sort.tables for sort in self.kb.sorts.values()):
            raise InputError(MISSING_TAKES_A_COLUMN, use.span)
        tables = (table for sort in self.kb.sorts.values() for table in sort.all_tables)
        titles = [title for table in tables for title in table.header]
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

    def arguments(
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
        elif name.lstrip("-").isdecimal():
            hint = f"it is not in '{sort.name}'; for numbers, declare a domain such as: 0..9"
        else:
            hint = f"list it in a domain; for a variable, write X, or forall {name}: ..."
            hint = suggest(name, [*scope, *sort.rows_named]) or hint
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

    def column(self, use: ast.Atom | ast.Apply, scope: Scope) -> ast.Column:
        owner = self.sort_of(use.arguments[0], scope)
        sorts = columns.sorts_with_column(self.kb, use)
        sort = next((sort for sort in sorts if owner and sort.name == owner.name), sorts[0])
        row = self.individual(use.arguments[0], self.kb.domains[sort.name], scope)
        return columns.column_of(sort, use, row)

    def is_numbered(self, sort: str) -> bool:
        """Whether its individuals are listed whole numbers."""
        found = self.kb.sorts[sort]
        return found.source == "names" and all(map(_WHOLE_NUMBER.fullmatch, found.individuals))

    def require_order(self, sort: str, test: ast.Comparison, name: Span | None = None) -> None:
        """`name` is the place of an individual, whose hyphen may have been read as a minus."""
        if not self.is_numbered(sort):
            hint = hyphen_hint(name) or "only a domain of numbers, such as 1..4, has an order"
            raise InputError("individuals are compared with '=' or '!='", test.span, hint)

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
                symbol = self.symbol(use, "concept")
                if symbol.kind == "function":
                    self.require_arity(use, symbol)
                if symbol.values is None:
                    message = f"'{name}' is true or false, not a value"
                    raise InputError(message, term.span, "formulas are compared with '<->'")
                return replace(use, arguments=self.arguments(use, symbol, scope))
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
