"""Where a run's beliefs are in conflict, or rest on no rule: judged from what it has learned."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from contreason.knowledge.shapes import concluded, is_fact, is_ground, named_individuals
from contreason.language import syntax as ast
from contreason.language.printer import show_statement
from contreason.logic.checking import QUICK
from contreason.logic.defaults.explanation import Explanation, Reason, explain
from contreason.logic.defaults.findings import Inquiry
from contreason.logic.grounding.grounder import GroundAtom, Instance
from contreason.logic.grounding.groups import kinds_of, rule_groups
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.limits import BudgetError
from contreason.logic.sat.solver import UndecidedError
from contreason.rules.interpretation import Interpretation
from contreason.rules.targets import AtomIndex, grouped
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope

BELIEVED, DISBELIEVED = 0.7, 0.3
OPEN, COVERED, TORN = range(3)


def status_of(truth: float, standings: Collection[int]) -> str:
    """`standings` are those of the ground atoms that a formula reads."""
    by_truth = "true" if truth >= BELIEVED else "false" if truth <= DISBELIEVED else "unknown"
    if TORN in standings and (COVERED not in standings or by_truth == "unknown"):
        return "conflict"
    return "unknown" if standings and COVERED not in standings else by_truth


def _answer(inquiry: Inquiry, formula: ast.Formula) -> str:
    asked = inquiry.grounder.question(ast.Statement("query", "formula", formula))
    return inquiry.closure.answer(asked)[0]


class Judge:
    """Reasons with the rules, but takes the networks' word in place of the tables' columns."""

    def __init__(self, interpretation: Interpretation) -> None:
        self._interpretation, self._kb = interpretation, interpretation.source
        kb = self._kb
        self._from_tables = [rule for rule in kb.trainable if self._reads_a_table(rule)]
        tabled = {rule.name for rule in self._from_tables}
        self._groups = rule_groups(kb, (rule for rule in kb.trainable if rule.name not in tabled))
        by_default = {s for r in kb.trainable if r.kind == "default" for s in concluded(kb, r)}
        self._observed = {s for rule in self._from_tables for s in concluded(kb, rule)} | {
            name
            for rule in kb.trainable
            if is_fact(kb, rule)
            for name in concluded(kb, rule)
            if name not in by_default and self._generalises(name)
        }
        self._group_of = {
            atom.symbol: number
            for number, rules in enumerate(self._groups)
            for rule in rules
            for atom in kb.learned_atoms(rule.formula)
        }
        self._judged: dict[int, dict[str, tuple[AtomIndex, Tensor]] | None] = {}

    def standing(self, symbol: str, ids: list[Tensor]) -> Tensor:
        """`OPEN`, `COVERED` or `TORN`, for arguments that broadcast together."""
        shape = self._interpretation.population.code(symbol, ids)
        judged = self._judge(self._group_of[symbol]) if symbol in self._group_of else {}
        otherwise = COVERED if judged is None or symbol in self._observed else OPEN
        if not judged or symbol not in judged:
            return torch.full_like(shape, otherwise)
        index, standings = judged[symbol]
        found, finding = index.find(ids)
        return torch.where(found, standings[finding], otherwise)

    def _standings(self, tree: ast.Tree, frame: Frame, scope: Scope) -> Iterator[int]:
        """Those of the ground atoms that a formula reads."""
        pending: list[tuple[ast.Tree, Scope, Tensor | None]] = [(tree, scope, None)]
        while pending:
            node, scope, mask = pending.pop()
            if isinstance(node, ast.Quantified):
                body, scope, _, guard, missed = frame.open(node, scope)
                yield from [OPEN] if missed is not None and missed.any() else []
                mask = mask if guard is None else guard if mask is None else mask & guard
                pending.append((body, scope, mask))
            elif not isinstance(node, ast.Atom | ast.Apply):
                pending += [(child, scope, mask) for child in ast.children(node)]
            elif not self._kb.symbols[node.symbol].fixed:
                own = self.standing(node.symbol, [a.ids for a in frame.axes(node.arguments, scope)])
                if mask is not None:
                    own = own.masked_select(mask)
                yield from (kind for kind in (OPEN, COVERED, TORN) if (own == kind).any())

    def status(self, query: ast.Statement, truth: float) -> str:
        formula, frame = query.formula, self._interpretation.measuring_frame()
        standings = set(self._standings(formula, frame, Clause([query], formula).scope(frame)))
        is_compound = len(list(self._kb.learned_atoms(formula))) > 1
        leaves_open = COVERED not in standings or (OPEN in standings and is_ground(formula))
        if is_compound and standings and leaves_open:
            # The rules may settle a formula while they leave its atoms open, or the reverse.
            with contextlib.suppress(BudgetError, UndecidedError):
                found = _answer(self._inquiry_into(formula), formula)
                standings = {{"unknown": OPEN, "conflict": TORN}.get(found, COVERED)}
        return status_of(truth, standings)

    def _inquiry_into(self, case: ast.Formula, *, own_beliefs: bool = True) -> Inquiry:
        """`own_beliefs` lets the networks give evidence on the formula's own symbols too."""
        kb, limits = self._kb, self._interpretation.settings.limits
        symbols = {atom.symbol for atom in kb.learned_atoms(case)}
        numbers = sorted({self._group_of[name] for name in symbols if name in self._group_of})
        rules = [rule for number in numbers for rule in self._groups[number]]
        asked = ast.Statement("query", "formula", case)
        among = kinds_of(kb, [*rules, asked]) if is_ground(case) else None
        if among is not None:
            ground = (r for r in (*rules, asked) if is_ground(r.formula))
            named = [c for rule in ground for c in named_individuals(rule.formula)]
            among = {s: {c.index: [c.index] for c in named if c.sort == s} for s in kb.sorts}
        beliefs = {
            a: v for a, v in self._beliefs(rules).items() if own_beliefs or a.symbol not in symbols
        }
        return Inquiry(kb, rules, limits, beliefs, among)

    def explain(self, case: ast.Formula) -> Explanation:
        """By the rules where they reach the networks' answer, and otherwise by that belief."""
        kb, inquiry = self._kb, self._inquiry_into(case, own_beliefs=False)
        if _answer(believing := self._inquiry_into(case), case) != _answer(inquiry, case):
            inquiry = believing
        symbols = {atom.symbol for atom in kb.learned_atoms(case)}
        with inquiry.grounder.apart():
            instances = [i for rule in inquiry.rules for i in inquiry.grounder.instances(rule)]
        instances += [self._as_instance(inquiry, *test) for test in inquiry.believed.items()]
        found = explain(inquiry.grounder, inquiry.closure, instances, inquiry.ranks, case)
        examples = [
            Reason.of("teaches", rule, show_statement(rule))
            for rule in self._from_tables
            if not symbols.isdisjoint(concluded(kb, rule))
        ]
        return replace(found, reasons=(*found.reasons, *examples))

    def _judge(self, number: int) -> dict[str, tuple[AtomIndex, Tensor]] | None:
        """`None` where the rules are too large to reason with, so truth alone gives the status."""
        if number not in self._judged:
            rules, population = self._groups[number], self._interpretation.population
            has_defaults = any(rule.kind == "default" for rule in rules)
            limits = self._interpretation.settings.limits if has_defaults else QUICK
            try:
                findings = grouped(
                    Inquiry(self._kb, rules, limits, self._beliefs(rules)).findings()
                )
            except (BudgetError, UndecidedError):
                self._judged[number] = None
                return None
            self._judged[number] = {
                symbol: (
                    AtomIndex(population, own),
                    torch.tensor(
                        [TORN if finding.basis == "conflict" else COVERED for finding in own],
                        device=population.device,
                    ),
                )
                for symbol, own in findings.items()
            }
        return self._judged[number]

    def _beliefs(self, rules: list[ast.Statement]) -> dict[GroundAtom, int]:
        """What the networks hold firmly of the observed symbols, the firmest first."""
        read = {atom.symbol for rule in rules for atom in self._kb.learned_atoms(rule.formula)}
        firm = []
        for symbol in sorted(read & self._observed):
            arguments = self._interpretation.tuples_of(symbol)
            chances, values = self._interpretation.chances(symbol, arguments).max(-1)
            firm += [
                (-chance, GroundAtom(symbol, individuals), value)
                for individuals, chance, value in zip(
                    arguments, chances.tolist(), values.tolist(), strict=True
                )
                if chance >= BELIEVED
            ]
        return {atom: value for _, atom, value in sorted(firm)}

    def _as_instance(self, inquiry: Inquiry, variable: int, value: int) -> Instance:
        graph = inquiry.theory.graph
        key = graph.keys[variable]
        assert isinstance(key, GroundAtom)
        atom, values = self._kb.ground_atom(*key[:2]), self._kb.symbols[key.symbol].values
        formula: ast.Formula = atom if value else ast.Not(atom)
        if values:
            use = ast.Apply(atom.symbol, atom.arguments)
            formula = ast.Comparison("=", use, ast.Value(values[value]))
        chance = float(self._interpretation.chances(key.symbol, [key.individuals])[0, value])
        belief = ast.Statement("belief", f"truth {chance:.2f}", formula)
        test = graph.test(variable, value)
        return Instance(belief, {}, TRUE, test, test)

    def _generalises(self, symbol: str) -> bool:
        sorts = {sort.name for sort in self._kb.argument_sorts(symbol)}
        return not sorts.isdisjoint(self._interpretation.feature_sorts)

    def _reads_a_table(self, rule: ast.Statement) -> bool:
        kb, sorts = self._kb, self._interpretation.feature_sorts
        for node in ast.walk(rule.formula):
            domains = [kb.domains[node.domain]] if isinstance(node, ast.Member) else []
            domains += map(kb.domain_of, node.bindings) if isinstance(node, ast.Quantified) else ()
            if any(not domain.is_root and domain.sort in sorts for domain in domains):
                return True
            is_fixed = isinstance(node, ast.Atom) and kb.symbols[node.symbol].fixed
            if is_fixed and self._generalises(node.symbol):  # type: ignore[union-attr]
                return True
        return False
