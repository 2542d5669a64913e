"""Yes-or-no questions about ground formulas, put to a SAT solver."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import and_

from pysat.solvers import Minisat22

from contreason.logic.grounding.propositions import TRUE, Propositions
from contreason.logic.limits import TooHardError

MAX_CONFLICTS = 200_000
_CONFLICTS_A_CALL = 10_000
_MOST_MODELS = 1024


class UndecidedError(TooHardError):
    def __init__(self) -> None:
        hint = "train with --semantics fuzzy --defaults plain, which need no proofs"
        super().__init__("these rules are too hard to test for consistency", None, hint)


class Solver:
    def __init__(self, propositions: Propositions) -> None:
        self.propositions = propositions
        self._sat = Minisat22(bootstrap_with=[[1]])
        self._literals = {TRUE: 1}
        self._tests: dict[int, list[int]] = {}
        self._count = 1
        self._models: list[array[int]] = []
        self._holding: dict[int, tuple[int, int]] = {}
        # Other threads run while it solves.
        self._lock = threading.RLock()

    def require(self, formula: int) -> None:
        with self._lock:
            self._sat.add_clause([self._literal(formula)])
            self._models, self._holding = [], {}

    def possible(self, formulas: Iterable[int]) -> bool:
        """Whether the formulas can hold together with all that is required."""
        with self._lock:
            return self._solve([self._literal(formula) for formula in formulas])

    def possible_again(self, formulas: Iterable[int]) -> bool:
        """As `possible`, for many questions about a few formulas: earlier models answer most."""
        with self._lock:
            formulas = list(formulas)
            if reduce(and_, map(self._models_of, [TRUE, *formulas])):
                return True
            if (answer := self.possible(formulas)) and len(self._models) < _MOST_MODELS:
                self._models.append(array("i", self._sat.get_model()))
            return answer

    def _models_of(self, formula: int) -> int:
        """A bit for each kept model in which it is known to hold."""
        bits, seen = self._holding.get(formula, (0, 0))
        if seen < len(self._models):
            place = abs(literal := self._literal(formula)) - 1
            for number, model in enumerate(self._models[seen:], seen):
                bits |= (place < len(model) and model[place] == literal) << number
            self._holding[formula] = bits, len(self._models)
        return bits

    def _solve(self, literals: list[int]) -> bool:
        """In short calls, between which Python handles Ctrl-C.

        Without `expect_interrupt`, python-sat puts in a SIGINT handler that jumps out of the
        solver, whichever thread it runs on, and then never gives the signal back.
        """
        for _ in range(MAX_CONFLICTS // _CONFLICTS_A_CALL):
            self._sat.conf_budget(_CONFLICTS_A_CALL)
            answer: bool | None = self._sat.solve_limited(literals, expect_interrupt=True)
            if answer is not None:
                return answer
        raise UndecidedError

    def model(self, formulas: Iterable[int], variables: Collection[int]) -> dict[int, int] | None:
        """The variables' values in some model of the formulas, if there is one."""
        with self._lock:
            tests = {variable: self._tests_of(variable) for variable in variables}
            if not self.possible(formulas):
                return None
            true = {literal for literal in self._sat.get_model() if literal > 0}
        return {
            variable: [(abs(test) in true) == (test > 0) for test in literals].index(True)
            for variable, literals in tests.items()
        }

    def forced_values(self, given: Sequence[int], variables: Collection[int]) -> dict[int, int]:
        """The variables that have one value in every model of `given`, which must have a model."""
        forced = self.model(given, variables) or {}
        with self._lock:
            assumed = [self._literal(formula) for formula in given]
            tests = {v: self._tests[v][value] for v, value in forced.items()}
            implied = set(self._sat.propagate(assumed)[1])
            for variable, test in tests.items():
                if variable in forced and test not in implied and self._solve([*assumed, -test]):
                    true = set(self._sat.get_model())
                    forced = {v: value for v, value in forced.items() if tests[v] in true}
        return forced

    def clash(self, candidates: Sequence[int], given: Sequence[int] = ()) -> list[int]:
        """The positions of a minimal set of candidates that cannot hold with `given`."""
        assumed, literals = ([*map(self._literal, some)] for some in (given, candidates))
        needed: list[int] = []
        untested = list(range(len(candidates)))
        dropped = None
        while True:
            if self._solve(assumed + [literals[i] for i in needed + untested]):
                if dropped is None:
                    return []
                needed.append(dropped)
            else:
                core = set(self._sat.get_core() or ())
                untested = [i for i in untested if literals[i] in core]
            if not untested:
                return sorted(needed)
            dropped = untested.pop()

    def _tests_of(self, variable: int) -> list[int]:
        if variable not in self._tests:
            graph = self.propositions
            values = range(graph.sizes[variable])
            self._tests[variable] = [self._literal(graph.test(variable, v)) for v in values]
        return self._tests[variable]

    def _literal(self, formula: int) -> int:
        pending = [abs(formula)]
        while pending:
            node = pending[-1]
            parts = self.propositions.parts.get(node, ())
            if node in self._literals:
                pending.pop()
            elif missing := [abs(part) for part in parts if abs(part) not in self._literals]:
                pending += missing
            elif parts:
                self._define_conjunction(node, parts)
            else:
                self._define_variable(self.propositions.tests[node][0])
        return self._signed(formula)

    def _signed(self, formula: int) -> int:
        return self._literals[formula] if formula > 0 else -self._literals[-formula]

    def _fresh(self, node: int) -> int:
        self._count += 1
        self._literals[node] = self._count
        return self._count

    def _define_conjunction(self, node: int, parts: Sequence[int]) -> None:
        whole, literals = self._fresh(node), [self._signed(part) for part in parts]
        for literal in literals:
            self._sat.add_clause([-whole, literal])
        self._sat.add_clause([whole, *(-literal for literal in literals)])

    def _define_variable(self, variable: int) -> None:
        size = self.propositions.sizes[variable]
        values = range(1 if size == 2 else 0, size)
        literals = [self._fresh(self.propositions.test(variable, value)) for value in values]
        if size == 2:
            return
        self._sat.add_clause(literals)
        # At most one value: each rung is true once some value up to it is.
        rung = literals[0]
        for literal in literals[1:]:
            self._count += 1
            for clause in ([-rung, -literal], [-rung, self._count], [-literal, self._count]):
                self._sat.add_clause(clause)
            rung = self._count
