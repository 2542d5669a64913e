"""Ground formulas over finite variables, as one shared graph.

A formula is a signed integer: `-n` is the negation of `n`. A node is a test `variable = value`
or a conjunction, and is numbered after its parts. A Boolean variable has the values 0 and 1.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Hashable, Iterable, Mapping
from typing import NamedTuple

from contreason.language.syntax import Statement
from contreason.logic.grounding.locality import Locality

TRUE, FALSE = 1, -1


class Constraint(NamedTuple):
    """A formula that must hold, and the rule that it comes from, if any."""

    formula: int
    rule: Statement | None


class Propositions:
    def __init__(self) -> None:
        self.keys: list[Hashable] = []
        self.sizes: list[int] = []
        self.tests: dict[int, tuple[int, int]] = {}
        self.parts: dict[int, tuple[int, ...]] = {}
        self.locality = Locality()
        self._variables: dict[Hashable, int] = {}
        self._test_nodes: dict[tuple[int, int], int] = {}
        self._conjunctions: dict[tuple[int, ...], int] = {}
        self._scopes: dict[int, list[int]] = {}

    def __len__(self) -> int:
        return 1 + len(self.tests) + len(self.parts)

    def variable(self, key: Hashable, size: int = 2) -> int:
        if key not in self._variables:
            self._variables[key] = len(self.keys)
            self.keys.append(key)
            self.sizes.append(size)
        return self._variables[key]

    def find(self, key: Hashable) -> int | None:
        return self._variables.get(key)

    def flag(self, key: Hashable) -> int:
        """The formula that a Boolean variable is true."""
        return self.test(self.variable(key), 1)

    def test(self, variable: int, value: int) -> int:
        if self.sizes[variable] == 1:
            return TRUE
        if self.sizes[variable] == 2 and value == 0:
            return -self.test(variable, 1)
        if (variable, value) not in self._test_nodes:
            node = self._test_nodes[variable, value] = len(self) + 1
            self.tests[node] = (variable, value)
        return self._test_nodes[variable, value]

    def all_of(self, formulas: Iterable[int]) -> int:
        parts: dict[int, None] = {}
        for formula in formulas:
            if formula == FALSE or -formula in parts:
                return FALSE
            if formula != TRUE:
                parts[formula] = None
        if len(parts) < 2:
            return next(iter(parts), TRUE)
        key = tuple(parts)
        if key not in self._conjunctions:
            node = self._conjunctions[key] = len(self) + 1
            self.parts[node] = key
        return self._conjunctions[key]

    def any_of(self, formulas: Iterable[int]) -> int:
        return -self.all_of(-formula for formula in formulas)

    def implies(self, antecedent: int, conclusion: int) -> int:
        return -self.all_of((antecedent, -conclusion))

    def iff(self, left: int, right: int) -> int:
        return self.choose(left, right, -right)

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        return self.any_of((self.all_of((condition, then)), self.all_of((-condition, otherwise))))

    def as_assignment(self, formula: int) -> tuple[int, int] | None:
        """The variable and value, if the formula says no more and no less than that."""
        test = self.tests.get(abs(formula))
        if test is None or formula > 0:
            return test
        return (test[0], 0) if self.sizes[test[0]] == 2 else None

    def conjuncts(self, formula: int) -> list[int]:
        found, pending = [], [formula]
        while pending:
            node = pending.pop()
            if node in self.parts:
                pending += reversed(self.parts[node])
            elif node != TRUE:
                found.append(node)
        return found

    def reachable(self, formulas: Iterable[int]) -> list[int]:
        """The nodes under the formulas, in reading order."""
        seen: dict[int, None] = {}
        pending = [*formulas][::-1]
        while pending:
            node = abs(pending.pop())
            if node not in seen and node != TRUE:
                seen[node] = None
                pending += reversed(self.parts.get(node, ()))
        return list(seen)

    def variables_in(self, formula: int) -> list[int]:
        if abs(formula) not in self._scopes:
            tests = (self.tests[node] for node in self.reachable([formula]) if node in self.tests)
            self._scopes[abs(formula)] = list(dict.fromkeys(variable for variable, _ in tests))
        return self._scopes[abs(formula)]

    def scope(self, formulas: Iterable[int]) -> list[int]:
        """The variables in any of them."""
        return list({v: None for formula in formulas for v in self.variables_in(formula)})

    def parts_first(self, formula: int, known: Container[int]) -> list[int]:
        """The nodes under the formula but the `known` ones, in an order fixed by its structure."""
        ordered: dict[int, None] = {}
        pending = [(abs(formula), False)]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                ordered[node] = None
            elif node not in known and node not in ordered:
                pending += [(node, True), *((abs(p), False) for p in self.parts.get(node, ()))]
        return list(ordered)

    def truths(self, formulas: Collection[int], values: Mapping[int, int]) -> list[bool]:
        """Where every variable is set."""
        result = self._restricted(formulas, values)
        return [(result[abs(formula)] == TRUE) == (formula > 0) for formula in formulas]

    def restrict(self, formula: int, values: Mapping[int, int]) -> int:
        """The formula with some variables set."""
        if not values:
            return formula
        result = self._restricted([formula], values)
        return result[formula] if formula > 0 else -result[-formula]

    def _restricted(self, formulas: Iterable[int], values: Mapping[int, int]) -> dict[int, int]:
        result = {TRUE: TRUE}
        for node in sorted(self.reachable(formulas)):
            if node in self.parts:
                parts = self.parts[node]
                result[node] = self.all_of(result[p] if p > 0 else -result[-p] for p in parts)
            else:
                variable, value = self.tests[node]
                known = values.get(variable)
                result[node] = node if known is None else TRUE if known == value else FALSE
        return result
