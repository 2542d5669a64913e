"""Grounds what a call needs, from the top down. Each call is tabled, so that recursion ends.

Work waits on an agenda, lowest stratum first, and never on Python's stack. So a chain may be of
any length, and a call to a lower stratum is complete before its answers are read.
"""

from __future__ import annotations

import gc
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from contreason.diagnostics import InputError, Span
from contreason.knowledge.definitions.built_ins import prolog_solutions
from contreason.knowledge.definitions.clauses import Call, Clause, Condition, Goal, Test, Within
from contreason.knowledge.definitions.ground import Absence, Answer, Body, Chosen, Leaf, Literal
from contreason.knowledge.definitions.lookup import Lookup, Places
from contreason.knowledge.definitions.values import (
    Free,
    NotANumberError,
    UnboundError,
    Values,
    free,
    number,
    pattern_of,
    solutions,
    unified,
)
from contreason.language.arithmetic import MAX_BITS
from contreason.language.definitions import ROUNDING

if TYPE_CHECKING:
    from contreason.knowledge.crisp import Crisp


class _Table:
    """A call's answers, and the tasks of its own stratum that wait for more of them."""

    __slots__ = ("answers", "is_ground", "predicate", "stratum", "waiting")

    def __init__(self, predicate: str, stratum: int) -> None:
        self.predicate, self.stratum, self.is_ground = predicate, stratum, True
        self.answers: dict[Values, Answer] = {}
        self.waiting: list[tuple[tuple[int, ...], _Task]] = []


_Task = tuple[_Table, Clause, tuple[Goal, ...], Values, tuple[Literal, ...]]
"""A table, a clause for it, the goals still to try, the values so far and the literals so far."""


class Tabling:
    """Answers calls to the defined predicates of a knowledge base.

    Args:
        crisp: Has the knowledge base, and settles conditions on the data.
        spend: Is told of each tuple that is tried, and may raise.
        as_written: Whether to keep to the written clauses and to record sure literals too, which
            an explanation needs.
    """

    def __init__(
        self, crisp: Crisp, spend: Callable[[int], None], *, as_written: bool = False
    ) -> None:
        self._crisp, self._spend, self._as_written = crisp, spend, as_written
        self._program, self.lookup = crisp.kb.program, Lookup(crisp.kb)
        self._factorings = {} if as_written else self._program.factorings
        self._tables: dict[tuple[str, Values], _Table] = {}
        self._agenda: dict[int, list[_Task]] = {}
        self._strata: list[int] = []
        self._asked: Counter[tuple[str, bool, Values]] = Counter()
        self._ordered, self._is_crisp = cache(Clause.ordered), cache(crisp.kb.is_crisp)
        self.clause: Clause | None = None
        """The one that is being tried."""

    def answers(self, predicate: str, pattern: Values) -> list[Answer]:
        outer = self.clause
        try:
            while (found := self._complete(predicate, pattern)) is None:
                self._run(self._program.strata[predicate])
        except BaseException:
            # The tables are left incomplete.
            for work in (self._tables, self._agenda, self._strata):
                work.clear()
            raise
        finally:
            self.clause = outer
        return list(found.values())

    def derived(self) -> Iterator[tuple[tuple[str, Values], Answer]]:
        """Each atom that a call has found so far."""
        for (predicate, _), table in self._tables.items():
            yield from (((predicate, values), a) for values, a in table.answers.items())

    def _run(self, highest: int) -> None:
        strata, agenda = self._strata, self._agenda
        with _without_collecting():
            while strata and strata[0] <= highest:
                if tasks := agenda[strata[0]]:
                    self._step(tasks.pop())
                else:
                    del agenda[heapq.heappop(strata)]

    def _push(self, task: _Task) -> None:
        if (stratum := task[0].stratum) not in self._agenda:
            self._agenda[stratum] = []
            heapq.heappush(self._strata, stratum)
        self._agenda[stratum].append(task)

    def _complete(self, predicate: str, pattern: Values) -> dict[Values, Answer] | None:
        """The answers to a call from above, or `None` while lower strata have work to do."""
        table, is_wider = self._table(predicate, pattern)
        if self._strata and self._strata[0] <= table.stratum:
            return None
        return self._matching(table, pattern) if is_wider else table.answers

    def _matching(self, table: _Table, pattern: Values) -> dict[Values, Answer]:
        if table.is_ground:
            return {pattern: table.answers[pattern]} if pattern in table.answers else {}
        slots = range(len(pattern))
        return {v: a for v, a in table.answers.items() if unified(pattern, slots, v) is not None}

    def _table(self, predicate: str, pattern: Values) -> tuple[_Table, bool]:
        """Also whether it is that of a wider call, which serves many ground ones."""
        if table := self._tables.get((predicate, pattern)):
            return table, False
        places = _bound_places(pattern)
        if not (factoring := self._factorings.get(predicate)):
            return self._opened(predicate, places, pattern), False
        passed = factoring.passed
        kept = tuple(place for place in range(len(pattern)) if place not in passed)
        if len(places) == len(pattern):
            # Calls from one start to many ends share work forwards, and others backwards.
            start = predicate, False, tuple(pattern[place] for place in kept)
            end = predicate, True, tuple(pattern[place] for place in passed)
            self._asked.update((start, end))
            if self._asked[end] <= self._asked[start] + 1:
                numbers = iter(range(len(passed)))
                wider = (free(next(numbers)) if p in passed else v for p, v in enumerate(pattern))
                return self._table(predicate, tuple(wider))[0], True
        table = self._opened(
            factoring.factored if places == kept else factoring.plain, places, pattern
        )
        self._tables[predicate, pattern] = table
        return table, False

    def _opened(self, predicate: str, places: Places, pattern: Values) -> _Table:
        if table := self._tables.get((predicate, pattern)):
            return table
        table = self._tables[predicate, pattern] = _Table(
            predicate, self._program.strata[predicate]
        )
        clauses = self.lookup.clauses(predicate, places, pattern)
        rows = self.lookup.facts(predicate, places, pattern)
        self._spend(len(rows) + len(clauses))
        for row in rows:
            if unified(pattern, range(len(row)), row) is not None:
                table.answers[row] = Answer(predicate, row, sure=True)
        for clause in reversed(clauses):
            if (env := unified(clause.start, clause.head, pattern)) is not None:
                bound = tuple(s for s in clause.head if type(env[s]) is not Free)
                goals = self._ordered(clause, bound) if clause.variables else clause.goals
                self._push((table, clause, goals, env, ()))
        return table

    def _step(self, task: _Task) -> None:
        table, clause, goals, env, literals = task
        self.clause = clause
        if not goals:
            return self._derive(table, clause, env, literals)
        if type(goal := goals[0]) is Call:
            return self._call(goal, task)
        for extended, more in self._passed(goal, clause, env):  # type: ignore[arg-type]
            self._spend(extended is not env)
            self._push((table, clause, goals[1:], extended, literals + more))

    def _call(self, call: Call, task: _Task) -> None:
        table, clause, goals, env, literals = task
        pattern, rest = pattern_of(env, call.slots), goals[1:]
        if not (self._program.clauses.get(call.predicate) or call.negated or self._as_written):
            rows = self.lookup.facts(call.predicate, _bound_places(pattern), pattern)
            self._spend(len(rows))
            for row in reversed(rows) if rest else rows:
                if (extended := unified(env, call.slots, row)) is None:
                    continue
                if rest:
                    self._push((table, clause, rest, extended, literals))
                else:
                    self._derive(table, clause, extended, literals)
            return
        if call.negated and self._program.strata.get(call.predicate) == table.stratum:
            is_new = (call.predicate, pattern) not in self._tables
            if is_new and call.predicate not in self._factorings:
                # The negated call runs first, since a sure answer to it may end a recursion.
                self._push(task)
                self._table(call.predicate, pattern)
                return
        onward = table, clause, rest, env, literals
        if (answers := self._answers_for(call, pattern, onward)) is None:
            return self._push(task)
        if not call.negated:
            for answer in reversed(answers.values()):
                self._resume(call.slots, onward, answer)
        elif not any(answer.sure for answer in answers.values()):
            is_open = bool(answers) or self._program.strata.get(call.predicate) == table.stratum
            more = (Absence(call, pattern, answers),) if is_open or self._as_written else ()
            self._push((table, clause, rest, env, literals + more))

    def _answers_for(
        self, call: Call, pattern: Values, onward: _Task
    ) -> dict[Values, Answer] | None:
        """Those so far. A call within the task's own stratum resumes it with each later one."""
        if call.predicate not in self._program.clauses:
            rows = self.lookup.facts(call.predicate, _bound_places(pattern), pattern)
            rows = [row for row in rows if unified(pattern, range(len(row)), row) is not None]
            return {row: Answer(call.predicate, row, sure=True) for row in rows}
        called, is_wider = self._table(call.predicate, pattern)
        if called.stratum == onward[0].stratum:
            called.waiting += [] if call.negated else [(call.slots, onward)]
        elif self._strata and self._strata[0] <= called.stratum:
            return None
        return self._matching(called, pattern) if is_wider else called.answers

    def _resume(self, slots: tuple[int, ...], task: _Task, answer: Answer) -> None:
        table, clause, goals, env, literals = task
        self._spend(1)
        if (extended := unified(env, slots, answer.values)) is not None:
            is_dropped = answer.sure and not self._as_written
            self._push(
                (table, clause, goals, extended, literals if is_dropped else (*literals, answer))
            )

    def _derive(
        self, table: _Table, clause: Clause, env: Values, literals: tuple[Literal, ...]
    ) -> None:
        values = pattern_of(env, clause.head)
        literals += (_chosen(clause, env),) if clause.choice else ()
        is_new = values not in table.answers
        if is_new:
            table.answers[values] = Answer(table.predicate, values)
            table.is_ground &= Free not in map(type, values)
        answer = table.answers[values]
        answer.sure |= not literals
        if self._as_written or not answer.sure:
            answer.bodies.append(Body(clause, env, literals))
        for slots, task in table.waiting if is_new else ():
            self._resume(slots, task, answer)

    def _passed(
        self, goal: Test | Within | Condition, clause: Clause, env: Values
    ) -> Iterator[tuple[Values, tuple[Leaf, ...]]]:
        found: Iterable[Values | None]
        if isinstance(goal, Condition):
            yield from self._cases(goal, clause, env)
            return
        if isinstance(goal, Test):
            found = _solutions(goal, clause, env)
        elif type(held := env[goal.slots[0]]) is Free:
            found = (unified(env, goal.slots, (v,)) for v in self.lookup.members(goal.domain))
        else:
            found = [env] if held in self.lookup.members(goal.domain) else []
        yield from ((extended, ()) for extended in found if extended is not None)

    def _cases(
        self, condition: Condition, clause: Clause, env: Values
    ) -> Iterator[tuple[Values, tuple[Leaf, ...]]]:
        assignment = {}
        for name, slot, sort in condition.individuals:
            if type(env[slot]) is Free:
                raise clause.unbound(slot, condition.span)
            assignment[name] = self.lookup.ids_of(sort).get(env[slot], -1)
        if -1 in assignment.values():
            return
        given = pattern_of(env, condition.values)
        for slot in (slot for slot in condition.equated if type(env[slot]) is Free):
            name = clause.variables[slot].name
            hint = f"declare a domain of its values, and add 'and {name} in Domain'"
            message = f"nothing lists the values that '{name}' may have here"
            raise InputError(message, condition.span, hint)
        cases = condition.cases
        if Free not in map(type, given):
            case = cases.get(given) or (condition.further and condition.further(given))
            cases = {given: case} if case else {}
        self._spend(len(cases))
        for values, formula in cases.items():
            if (extended := unified(env, condition.values, values)) is not None:
                is_crisp = self._is_crisp(formula)
                if not is_crisp or self._crisp.evaluate(formula, assignment):
                    is_dropped = is_crisp and not self._as_written
                    yield extended, () if is_dropped else (Leaf(formula, assignment),)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Nearly all that is made here stays, so looking for garbage would only double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _bound_places(pattern: Values) -> Places:
    return tuple([place for place, value in enumerate(pattern) if type(value) is not Free])


def _solutions(test: Test, clause: Clause, env: Values) -> Iterable[Values]:
    """In a `.fol` file, a variable may range over names too, and a name is less than nothing."""
    try:
        if clause.definition.is_prolog:
            return prolog_solutions(test.operator, test.operands, env, test.span)
        return solutions(test.operator, test.operands, env)
    except (UnboundError, NotANumberError, ArithmeticError, ValueError, TypeError) as error:
        if isinstance(error, NotANumberError) and not clause.definition.is_prolog:
            return ()
        raise _explained(error, clause, test.span) from None


def _explained(error: Exception, clause: Clause, span: Span | None) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, UnboundError):
        return clause.unbound(error.args[0], span)
    if isinstance(error, NotANumberError):
        return InputError(f"'{error.args[0]}' is not a number", span)
    if isinstance(error, OverflowError):
        return InputError(f"this gives a number of more than {MAX_BITS:,} bits", span)
    reason = "divides by zero" if isinstance(error, ZeroDivisionError) else "has no value"
    return InputError(f"this calculation {reason}", span)


def _chosen(clause: Clause, env: Values) -> Chosen:
    assert clause.choice is not None
    chosen, operands, slots = clause.choice
    span = clause.definition.chances[chosen].span
    try:
        chances = tuple(float(number(operand, env)) for operand in operands)
    except (UnboundError, NotANumberError, ArithmeticError, ValueError, TypeError) as error:
        raise _explained(error, clause, span) from None
    if not all(0 <= chance <= 1 for chance in chances) or sum(chances) > 1 + ROUNDING:
        shown = " + ".join(f"{chance:g}" for chance in chances)
        raise InputError(f"a probability lies between 0 and 1, but this one is {shown}", span)
    for slot in slots if clause.definition.is_prolog else clause.head:
        if type(env[slot]) is Free:
            raise clause.unbound(slot)
    return Chosen(pattern_of(env, slots), chosen, chances)
