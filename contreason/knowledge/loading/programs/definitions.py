"""Definitions to clauses: names get their meaning, and a body becomes a list of goals.

A disjunction or a negated formula becomes a predicate of its own. What is not for tabling to
unfold, such as a learned atom, is resolved as in any rule and stays a formula.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from contreason.diagnostics import Faults, InputError, Span
from contreason.knowledge.base import Domain
from contreason.knowledge.definitions.clauses import (
    Call,
    Choice,
    Clause,
    Goal,
    Test,
    Variable,
    Within,
)
from contreason.knowledge.definitions.program import Program
from contreason.knowledge.definitions.values import Calculation, Operand, Value, Values, free, named
from contreason.knowledge.loading.formulas.bindings import narrowest, needs
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.knowledge.loading.formulas.scopes import unbound_names
from contreason.knowledge.loading.programs.conditions import condition, is_open, is_plain_test
from contreason.knowledge.shapes import conjuncts
from contreason.language import syntax as ast
from contreason.language.printer import show

Slots = Mapping[str, int]
_Head = tuple[int, ...]

MAX_VARIABLES = 200


def program_of(
    definitions: Sequence[ast.Definition], resolver: Resolver, faults: Faults
) -> Program:
    defined = [name for name, symbol in resolver.kb.symbols.items() if symbol.is_defined]
    clauses: dict[str, list[Clause]] = {name: [] for name in defined}
    facts: dict[str, dict[Values, None]] = {}
    numbers = count(1)
    for definition in definitions:
        with faults:
            if definition.row_chances:
                clauses[definition.heads[0].symbol] += _chancy_rows(definition, resolver)
                continue
            if definition.rows:
                stated = facts.setdefault(definition.heads[0].symbol, {})
                stated |= dict.fromkeys(_listed(definition, resolver))
                continue
            for clause in _Translation(definition, resolver, numbers).clauses():
                if clause.goals or clause.choice or clause.variables:
                    clauses.setdefault(clause.predicate, []).append(clause)
                else:
                    clauses.setdefault(clause.predicate, [])
                    row = tuple(clause.start[slot] for slot in clause.head)
                    facts.setdefault(clause.predicate, {})[row] = None
    faults.raise_any()
    return Program(clauses, facts)


def _chancy_rows(definition: ast.Definition, resolver: Resolver) -> Iterator[Clause]:
    """After a fact's arguments come its chance, and the number that tells its draw from others."""
    (head,) = definition.heads
    arity = len(head.arguments)
    places, choice = tuple(range(arity)), Choice(0, (arity,), (arity + 1,))
    rows = zip(_listed(definition, resolver), definition.row_chances, strict=True)
    for number, (row, chance) in enumerate(rows):
        yield Clause(definition, head.symbol, places, (), (*row, chance, number), {}, choice)


def _listed(definition: ast.Definition, resolver: Resolver) -> Iterator[Values]:
    (head,) = definition.heads
    resolver.require_arity(head, symbol := resolver.kb.symbols[head.symbol])
    columns = []
    for names, domain in zip(zip(*definition.rows, strict=True), symbol.domains, strict=True):
        values: dict[str, Value] = {}
        for line, name in zip(definition.row_lines, names, strict=True):
            if name not in values:
                span = head.span and Span(head.span.file, line)
                values[name] = _individual(resolver, ast.Value(name, span=span), domain)
        columns.append(map(values.__getitem__, names))
    return zip(*columns, strict=True)


def _individual(resolver: Resolver, term: ast.Name | ast.Value, domain: str) -> Value:
    kb = resolver.kb
    if is_open(kb, domain) and isinstance(term, ast.Value):
        return named(str(term.value))
    found = resolver.individual(term, kb.domains[domain], {})
    assert isinstance(found, ast.Constant)
    return named(found.name) if kb.sorts[found.sort].source == "names" else found.index


class _Translation:
    """Of one definition. All its clauses have the same slots."""

    def __init__(
        self, definition: ast.Definition, resolver: Resolver, numbers: Iterator[int]
    ) -> None:
        self._definition, self._resolver, self._numbers = definition, resolver, numbers
        self._kb, self._is_prolog = resolver.kb, definition.is_prolog
        self._start: list[Value] = []
        self._variables: dict[int, Variable] = {}
        self._parts: list[tuple[str, _Head, list[Goal]]] = []

    def clauses(self) -> list[Clause]:
        definition = self._definition
        if len(bindings := self._outermost_bindings()) > MAX_VARIABLES:
            raise InputError(f"a definition has at most {MAX_VARIABLES} variables", definition.span)
        whole = ast.rewrite(definition.formula, _as_name)
        slots = self._bound(bindings, whole, {})
        body, _ = ast.children(whole)
        heads = [ast.rewrite(head, _as_name) for head in definition.heads]
        for head in heads if body != ast.Truth(True) and not self._is_prolog else ():
            self._require_in_body(head, body, slots)
        chances = tuple(self._operand(ast.rewrite(c, _as_name), slots) for c in definition.chances)
        in_heads = {name for head in heads for name in unbound_names(head)}
        branches = [body] if chances else _disjuncts(body)
        made = []
        for branch in branches:
            self._refuse_only_negated(branch, in_heads, slots)
            goals = self._goals(branch, slots)  # type: ignore[arg-type]
            used = {slot for goal in goals for slot in goal.slots}
            if self._is_prolog:  # What stands only under `not` is never bound.
                used = {slots[name] for name in unbound_names(_positive(branch))}
            drawn = tuple(s for name, s in slots.items() if s in used or name in in_heads)
            for number, head in enumerate(heads):
                *calculated, call = self._call(head, slots)
                choice = Choice(number, chances, drawn) if chances else None
                made.append((head.symbol, call.slots, [*goals, *calculated], choice))
        made += [(*part, None) for part in self._parts]
        start = tuple(self._start)
        return [self._clause(start, *one) for one in made]

    def _clause(
        self, start: Values, name: str, head: _Head, goals: list[Goal], choice: Choice | None
    ) -> Clause:
        """A variable that a subdomain narrows, or that is calculated, is held to its domain."""
        tested = {slot for goal in goals if isinstance(goal, Test) for slot in goal.slots}
        for slot in dict.fromkeys([*head, *(slot for goal in goals for slot in goal.slots)]):
            domain = self._variables[slot].domain if slot in self._variables else None
            if domain and not is_open(self._kb, domain):
                is_held = slot in tested or not self._kb.domains[domain].is_root
                goals += [Within(domain, (slot,))] * is_held
        clause = Clause(self._definition, name, head, tuple(goals), start, self._variables, choice)
        if self._variables:
            clause.ordered(head)  # An unbound variable is reported now.
        return clause

    def _outermost_bindings(self) -> list[ast.Binding]:
        formula, found = self._definition.formula, dict[str, ast.Binding]()
        names = [] if self._is_prolog else self._resolver.free_variables(formula)
        for node in (n for tree in (formula, *self._definition.chances) for n in ast.walk(tree)):
            if isinstance(node, ast.Variable):
                found.setdefault(node.name, ast.Binding(node.name, span=node.span))
            elif isinstance(node, ast.Name) and node.text in names:
                found.setdefault(node.text, ast.Binding(node.text, span=node.span))
        return list(found.values())

    def _require_in_body(self, head: ast.Atom, body: ast.Tree, slots: Slots) -> None:
        absent = slots.keys() - unbound_names(body)
        for node in ast.walk(head):
            if isinstance(node, ast.Name) and node.text in absent:
                domain = self._variables[slots[node.text]].domain or "Domain"
                message = f"the variable '{show(node)}' is unbound: the body does not have it"
                hint = (
                    f"check its spelling; for every individual, add 'and {node.text} in {domain}'"
                )
                raise InputError(message, node.span, hint)

    def _refuse_only_negated(self, body: ast.Tree, in_heads: set[str], slots: Slots) -> None:
        """Prolog would read "there is none", and logic "there is one of which it is false"."""
        for name in unbound_names(body) - unbound_names(_positive(body)) - in_heads:
            if name in slots and not (self._is_prolog or _is_anonymous(name)):
                message = f"the variable '{name}' is unbound: it stands only under 'not'"
                hint = f"for 'there is none', write 'not exists {name}: ...', or '_' in its place"
                raise InputError(message, self._variables[slots[name]].span, hint)

    def _bound(self, bindings: Sequence[ast.Binding], tree: ast.Tree, outer: Slots) -> Slots:
        """New slots. Each variable has the narrowest domain that its uses ask for, if any does."""
        slots = dict(outer) | {b.name: self._slot(None) for b in bindings}
        scope = self._scope({n: s for n, s in outer.items() if slots[n] == s})
        for binding in (*bindings, *bindings):
            if binding.domain:
                scope[binding.name] = self._resolver.domain(binding.domain, binding.span)
            elif needed := list(needs(self._resolver, binding.name, tree, scope)):
                scope[binding.name] = narrowest(needed)
            domain = scope[binding.name].name if binding.name in scope else None
            self._variables[slots[binding.name]] = Variable(binding.name, binding.span, domain)
        return slots

    def _scope(self, slots: Slots) -> dict[str, Domain]:
        domains = ((name, self._variables[slot].domain) for name, slot in slots.items())
        return {name: self._kb.domains[domain] for name, domain in domains if domain}

    def _slot(self, constant: Value) -> int:
        self._start.append(free(len(self._start)) if constant is None else constant)
        return len(self._start) - 1

    def _goals(self, formula: ast.Formula, slots: Slots) -> list[Goal]:
        match formula:
            case ast.Truth(holds):
                return [] if holds else [Test("\\==", (self._slot(0),) * 2)]
            case ast.Connective(
                "and",
                (
                    ast.Comparison(">=", term, ast.Value(int()) as low),
                    ast.Comparison("<=", same, ast.Value(int()) as high),
                ),
            ) if term is same and isinstance(term, ast.Name) and term.text in slots:
                operands = (self._operand(side, slots) for side in (term, low, high))
                return [Test("between", tuple(operands), formula.span)]
            case ast.Connective("and", operands):
                return [goal for operand in operands for goal in self._goals(operand, slots)]
            case ast.Comparison() if self._is_plain(formula, slots):
                return [self._test(formula, slots)]
            case ast.Member(ast.Name(name), domain) if name in slots:
                self._resolver.formula(formula, self._scope(slots))
                return [Within(domain, (slots[name],))]
            case _ if not self._is_for_tabling(formula, slots):
                return [condition(self._resolver, formula, slots, self._scope(slots))]
            case ast.Atom():
                return [*self._call(formula, slots)]
            case ast.Quantified("exists"):
                return self._exists(formula, slots)
            case ast.Quantified(_, _, body, guard):
                fails = ast.conjunction(guard, *conjuncts(ast.negation(body)))
                counterexample = replace(formula, quantifier="exists", body=fails, guard=None)
                return [self._part(formula, [counterexample], slots, negated=True)]
            case ast.Not(operand):
                return [self._part(formula, _disjuncts(operand), slots, negated=True)]
        return [self._part(formula, _disjuncts(formula), slots, negated=False)]

    def _is_plain(self, tree: ast.Tree, slots: Slots) -> bool:
        return self._is_prolog or is_plain_test(self._kb, tree, slots)

    def _is_for_tabling(self, formula: ast.Formula, slots: Slots) -> bool:
        """Whether it has an atom that lists its own tuples, or a test that may bind a variable."""
        match formula:
            case ast.Atom(name):
                symbol = self._kb.symbols.get(name)
                return symbol is not None and (symbol.fixed or symbol.is_defined)
            case ast.Comparison():
                return self._is_plain(formula, slots)
            case ast.Connective("xor" | "<->") | ast.Member() | ast.Truth():
                return self._is_prolog
            case ast.Quantified(_, bindings):
                slots = {**slots, **dict.fromkeys((binding.name for binding in bindings), 0)}
            case ast.Not() if any(map(_is_anonymous, unbound_names(formula))):
                return True
        return any(self._is_for_tabling(part, slots) for part in ast.children(formula))  # type: ignore[arg-type]

    def _exists(self, whole: ast.Quantified, outer: Slots) -> list[Goal]:
        bindings, parts = whole.bindings, filter(None, (whole.guard, whole.body))
        slots = self._bound(bindings, whole, outer)
        listed = (
            ast.disjunction(
                *(ast.Comparison("=", ast.Name(b.name), ast.Value(v)) for v in b.values)
            )
            for b in bindings
            if b.values is not None
        )
        goals = [goal for part in (*listed, *parts) for goal in self._goals(part, slots)]
        return goals + [Within(b.domain, (slots[b.name],)) for b in bindings if b.domain]

    def _part(
        self, whole: ast.Formula, branches: Sequence[ast.Formula], slots: Slots, *, negated: bool
    ) -> Call:
        """Its arguments are its variables, but for each `_` under `not`."""
        inside = list(filter(unbound_names(whole).__contains__, slots))
        if negated and not self._is_prolog:
            inside = [name for name in inside if not _is_anonymous(name)]
        head = tuple(slots[name] for name in inside)
        predicate = f"{self._definition.heads[0].symbol}#{next(self._numbers)}"
        parts = [(predicate, head, self._goals(branch, slots)) for branch in branches]
        match parts:
            case [(_, _, [Call(negated=False) as call])] if (
                set(head) == set(call.slots) & self._variables.keys()
            ):
                return call._replace(negated=negated)
        self._parts += parts
        return Call(predicate, head, whole.span, negated)

    def _call(self, atom: ast.Atom, slots: Slots) -> list[Test | Call]:
        """The call comes last, after a test for each argument that is calculated."""
        self._resolver.require_arity(atom, symbol := self._kb.symbols[atom.symbol])
        tests, arguments = [], []
        for term, domain in zip(atom.arguments, symbol.domains, strict=True):
            if isinstance(term, ast.Name) and term.text in slots:
                self._resolver.individual(term, self._kb.domains[domain], self._scope(slots))
                arguments.append(slots[term.text])
            elif isinstance(term, ast.Name | ast.Value):
                arguments.append(self._slot(_individual(self._resolver, term, domain)))
            elif not is_plain_test(self._kb, term, slots):
                hint = f"give it a name first, as in: {show(term)} = N"
                raise InputError(f"'{show(term)}' is not an individual", term.span, hint)
            else:
                arguments.append(slot := self._slot(None))
                self._variables[slot] = Variable(show(term), term.span, domain)
                tests.append(Test("=:=", (slot, self._operand(term, slots)), term.span))
        return [*tests, Call(atom.symbol, tuple(arguments), atom.span)]

    def _test(self, comparison: ast.Comparison, slots: Slots) -> Test:
        sides, operator = (comparison.left, comparison.right), comparison.operator
        if self._is_prolog:
            if isinstance(comparison.right, ast.Vector):
                sides = (comparison.left, *comparison.right.arguments)  # type: ignore[assignment]
        elif operator in ("=", "!=") and all(isinstance(s, ast.Name | ast.Value) for s in sides):
            scope = self._scope(slots)
            domains = [scope[s.text] for s in sides if isinstance(s, ast.Name) and s.text in scope]
            for side in sides if domains else ():
                if isinstance(side, ast.Name) and side.text in scope:
                    self._resolver.individual(side, self._kb.domains[domains[0].sort], scope)
            sort = domains[0].sort if domains else None
            operands = (self._operand(side, slots, sort) for side in sides)
            return Test("=" if operator == "=" else "\\==", tuple(operands), comparison.span)
        else:
            operator = "=:=" if operator == "=" else operator
            compared = unbound_names(comparison)
            for name, domain in self._scope(slots).items():
                if name in compared and not is_open(self._kb, domain.sort):
                    self._resolver.require_order(domain.sort, comparison)
        return Test(operator, tuple(self._operand(side, slots) for side in sides), comparison.span)

    def _operand(self, term: ast.Term, slots: Slots, sort: str | None = None) -> Operand:
        match term:
            case ast.Name(name) if name in slots:
                return slots[name]
            case ast.Name() | ast.Value() if sort and not is_open(self._kb, sort):
                return self._slot(_individual(self._resolver, term, sort))
            case ast.Name(value) | ast.Value(value):
                return self._slot(named(str(value)))
            case ast.Arithmetic(operator) | ast.Call(operator) | ast.Apply(operator) if (
                self._is_plain(term, slots)
            ):
                operands = (self._operand(part, slots) for part in ast.children(term))  # type: ignore[arg-type]
                arity = f"/{len(ast.children(term))}" if self._is_prolog else ""
                return Calculation(operator + arity, tuple(operands))
        raise InputError("a chance is a number, or a variable that holds one", term.span)


def _positive(body: ast.Tree) -> ast.Tree:
    return ast.rewrite(body, lambda node: ast.Truth(True) if isinstance(node, ast.Not) else None)


def _is_anonymous(name: str) -> bool:
    return name.rstrip("0123456789") == "_"


def _as_name(node: ast.Tree) -> ast.Tree | None:
    return ast.Name(node.name, span=node.span) if isinstance(node, ast.Variable) else None


def _disjuncts(formula: ast.Tree) -> list[ast.Formula]:
    match formula:
        case ast.Connective("or", operands):
            return [branch for operand in operands for branch in _disjuncts(operand)]
        case ast.Connective("->", (antecedent, conclusion)):
            return [ast.negation(antecedent), *_disjuncts(conclusion)]
    return [formula]  # type: ignore[list-item]
