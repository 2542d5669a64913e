"""Where a run's beliefs are in conflict, or rest on no rule: read from what it has learned."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.knowledge.shapes import (
    concluded,
    has_learned_aggregate,
    is_fact,
    is_ground,
    is_smooth,
    named_individuals,
)
from contreason.language import syntax as ast
from contreason.language.printer import show_statement
from contreason.logic.consequences import Conclusion, Consequences
from contreason.logic.defaults.explanation import Explanation, Reason
from contreason.logic.definitions.derivations import with_derivations
from contreason.logic.graphs.horn import is_about_graphs, reads_a_graph
from contreason.logic.grounding.grounder import GroundAtom, Instance
from contreason.logic.grounding.groups import kinds_of, rule_groups
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.limits import QUICK, TooHardError
from contreason.rules.asking import measures
from contreason.rules.asking.programs import Believed
from contreason.rules.graphs.beliefs import concluded_triples, explain_triples
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.targets import AtomIndex, grouped
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame, Scope

BELIEVED, DISBELIEVED = 0.7, 0.3
OPEN, COVERED, TORN = range(3)


def status_of(truth: float, coverages: Collection[int]) -> str:
    """`coverages` are those of the ground atoms that a formula reads."""
    by_truth = "true" if truth >= BELIEVED else "false" if truth <= DISBELIEVED else "unknown"
    if TORN in coverages and (COVERED not in coverages or by_truth == "unknown"):
        return "conflict"
    return "unknown" if coverages and COVERED not in coverages else by_truth


class Statuses:
    """Reasons with the rules, but takes the networks' word in place of the tables' columns."""

    def __init__(self, interpretation: Interpretation) -> None:
        self._interpretation, self._kb = interpretation, interpretation.guarded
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
        self._by_degrees = {
            atom.symbol
            for rule in kb.trainable
            if is_smooth(rule.formula) or has_learned_aggregate(kb, rule.formula)
            for atom in kb.learned_atoms(rule.formula)
        }
        read = (a.symbol for rule in kb.trainable for a in atoms_in(rule.formula) if kb.definitions)
        self._by_degrees.update(kb.program.behind(n for n in read if kb.symbols[n].is_defined))
        """What rules about real numbers, counts or derivations teach, which no proof can show."""
        self._group_of = {
            atom.symbol: number
            for number, rules in enumerate(self._groups)
            for rule in rules
            for atom in kb.learned_atoms(rule.formula)
        }
        self._coverages: dict[int, dict[str, tuple[AtomIndex, Tensor]] | None] = {}

    def coverage(self, symbol: str, ids: list[Tensor]) -> Tensor:
        """`OPEN`, `COVERED` or `TORN`, for arguments that broadcast together."""
        if self._kb.symbols[symbol].in_graph:
            return self._coverage_in_graph(symbol, ids)
        shape = self._interpretation.population.code(symbol, ids)
        if self._kb.symbols[symbol].is_defined:
            return torch.full_like(shape, COVERED)
        known = self._coverage_of_group(self._group_of[symbol]) if symbol in self._group_of else {}
        is_learned = symbol in self._observed or symbol in self._by_degrees
        otherwise = COVERED if known is None or is_learned else OPEN
        if not known or symbol not in known:
            return torch.full_like(shape, otherwise)
        index, coverages = known[symbol]
        found, conclusion = index.find(ids)
        return torch.where(found, coverages[conclusion], otherwise)

    def _coverage_in_graph(self, symbol: str, ids: list[Tensor]) -> Tensor:
        """A conclusion that the network goes against leaves its triple unknown, not the reverse."""
        interpretation, chaining = self._interpretation, self._interpretation.chaining
        heads, tails = np.broadcast_arrays(*(some.cpu().numpy() for some in ids))
        true, false, torn = concluded_triples(chaining, symbol, heads, tails)
        coverages, reached = np.where(torn, TORN, OPEN), true | false
        pairs = np.stack([heads[reached], tails[reached]], 1).tolist()
        truths = measures.chances(interpretation, symbol, pairs)[:, 1].numpy()
        coverages[reached] = np.where((truths > 0.5) == true[reached], COVERED, OPEN)
        found = torch.as_tensor(coverages, device=interpretation.population.device)
        known = self._coverage_of_group(self._group_of[symbol]) if symbol in self._unchained else {}
        if not known or symbol not in known:
            return found
        is_found, conclusion = known[symbol][0].find(ids)
        return torch.where(is_found & (found == OPEN), known[symbol][1][conclusion], found)

    @cached_property
    def _unchained(self) -> set[str]:
        """The symbols that some rule concludes which is no Horn clause about a graph."""
        rules = (
            r for r in self._kb.trainable if r.name not in self._interpretation.chaining.clauses
        )
        return {name for rule in rules for name in concluded(self._kb, rule)}

    def _coverages_in(self, tree: ast.Tree, frame: Frame, scope: Scope) -> Iterator[int]:
        """Those of the ground atoms that a formula reads."""
        pending: list[tuple[ast.Tree, Scope, Tensor | None]] = [(tree, scope, None)]
        while pending:
            node, scope, mask = pending.pop()
            if isinstance(node, ast.Smooth):
                read = self._kb.learned_atoms(node)
                yield from (COVERED if a.symbol in self._by_degrees else OPEN for a in read)
            elif isinstance(node, ast.Aggregate) and self._kb.is_crisp(node):
                continue
            elif isinstance(node, ast.Binder):
                cases = node if isinstance(node, ast.Quantified) else node.cases
                body, scope, _, guard, missed = frame.open(cases, scope)
                yield from [OPEN] if missed is not None and missed.any() else []
                mask = mask if guard is None else guard if mask is None else mask & guard
                pending.append((body, scope, mask))
                if isinstance(node, ast.Aggregate) and node.term is not None:
                    pending.append((node.term, scope, mask))
            elif isinstance(node, ast.Atom) and self._kb.symbols[node.symbol].is_derived:
                yield COVERED
            elif not isinstance(node, ast.Atom | ast.Apply):
                pending += [(child, scope, mask) for child in ast.children(node)]
            elif not self._kb.symbols[node.symbol].fixed:
                found = self.coverage(
                    node.symbol, [a.ids for a in frame.axes(node.arguments, scope)]
                )
                if mask is not None:
                    found = found.masked_select(mask)
                yield from (kind for kind in (OPEN, COVERED, TORN) if (found == kind).any())

    def status(self, query: ast.Statement, truth: float) -> str:
        formula, frame = query.formula, self._interpretation.measuring_frame()
        coverages = set(self._coverages_in(formula, frame, Clause([query], formula).scope(frame)))
        is_compound = len(list(self._kb.learned_atoms(formula))) > 1
        leaves_open = COVERED not in coverages or (OPEN in coverages and is_ground(formula))
        if is_compound and coverages and leaves_open:
            # The rules may settle a formula while they leave its atoms open, or the reverse.
            with contextlib.suppress(TooHardError):
                found = self._consequences_for(formula).status(formula)
                coverages = {{"unknown": OPEN, "conflict": TORN}.get(found, COVERED)}
        found = status_of(truth, coverages)
        # A triple that is not listed is unknown, so it makes no formula false.
        is_open = OPEN in coverages and reads_a_graph(self._kb, query)
        return "unknown" if found == "false" and is_open else found

    def _consequences_for(self, case: ast.Formula, *, believe_case: bool = True) -> Consequences:
        """`believe_case` lets the networks give evidence on the formula's own symbols too."""
        kb, limits = self._kb, self._interpretation.settings.limits
        symbols = {atom.symbol for atom in kb.learned_atoms(case)}
        numbers = sorted({self._group_of[name] for name in symbols if name in self._group_of})
        rules = [rule for number in numbers for rule in self._groups[number]]
        asked = ast.query(case)
        among = kinds_of(kb, [*rules, asked]) if is_ground(case) else None
        if among is not None:
            ground = (r for r in (*rules, asked) if is_ground(r.formula))
            named = [c for rule in ground for c in named_individuals(rule.formula)]
            among = {s: {c.index: [c.index] for c in named if c.sort == s} for s in kb.sorts}
        beliefs = {
            a: v for a, v in self._beliefs(rules).items() if believe_case or a.symbol not in symbols
        }
        return Consequences(kb, rules, limits, beliefs, among)

    def explain(self, case: ast.Formula) -> Explanation:
        """By the rules where they reach the networks' answer, and otherwise by that belief."""
        symbols = {atom.symbol for atom in self._kb.learned_atoms(case)}
        if symbols and is_ground(case) and is_about_graphs(self._kb, ast.query(case)):
            found = explain_triples(self._interpretation.chaining, case)
            if found.reasons or symbols.isdisjoint(self._unchained):
                return found
        kb, reasoned = self._kb, self._consequences_for(case, believe_case=False)
        if (believing := self._consequences_for(case)).status(case) != reasoned.status(case):
            reasoned = believing
        evidence = [self._as_instance(reasoned, *test) for test in reasoned.believed.items()]
        found = reasoned.theory.explain(case, evidence)
        examples = [
            Reason.of("teaches", rule, show_statement(rule))
            for rule in self._from_tables
            if not symbols.isdisjoint(concluded(kb, rule))
        ]
        found = replace(found, reasons=(*found.reasons, *examples))
        if not kb.definitions or is_smooth(case):
            return found
        return with_derivations(Believed(self._interpretation), case, found)

    def _coverage_of_group(self, number: int) -> dict[str, tuple[AtomIndex, Tensor]] | None:
        """`None` where the rules are too large to reason with, so truth alone gives the status."""
        if number not in self._coverages:
            rules = self._groups[number]
            has_defaults = any(rule.kind == "default" for rule in rules)
            limits = self._interpretation.settings.limits if has_defaults else QUICK
            try:
                found = Consequences(self._kb, rules, limits, self._beliefs(rules)).conclusions()
                self._coverages[number] = {s: self._indexed(of) for s, of in grouped(found).items()}
            except TooHardError:
                self._coverages[number] = None
        return self._coverages[number]

    def _indexed(self, conclusions: list[Conclusion]) -> tuple[AtomIndex, Tensor]:
        population = self._interpretation.population
        kinds = [TORN if one.basis == "conflict" else COVERED for one in conclusions]
        return AtomIndex(population, conclusions), torch.tensor(kinds, device=population.device)

    def _beliefs(self, rules: list[ast.Statement]) -> dict[GroundAtom, int]:
        """What the networks hold firmly of the observed symbols, the firmest first."""
        read = {atom.symbol for rule in rules for atom in self._kb.learned_atoms(rule.formula)}
        firm = []
        for symbol in sorted(read & self._observed):
            if not self._kb.symbols[symbol].is_learned or self._kb.symbols[symbol].is_real:
                continue
            arguments = measures.tuples_of(self._interpretation, symbol)
            chances, values = measures.chances(self._interpretation, symbol, arguments).max(-1)
            firm += [
                (-chance, GroundAtom(symbol, individuals), value)
                for individuals, chance, value in zip(
                    arguments, chances.tolist(), values.tolist(), strict=True
                )
                if chance >= BELIEVED
            ]
        return {atom: value for _, atom, value in sorted(firm)}

    def _as_instance(self, reasoned: Consequences, variable: int, value: int) -> Instance:
        graph = reasoned.theory.graph
        key = graph.keys[variable]
        assert isinstance(key, GroundAtom)
        formula = self._kb.symbols[key.symbol].having(
            value, *self._kb.ground_atom(*key[:2]).arguments
        )
        chance = measures.chances(self._interpretation, key.symbol, [key.individuals])[0, value]
        belief = ast.Statement("belief", f"truth {float(chance):.2f}", formula)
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
