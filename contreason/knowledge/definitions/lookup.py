"""The facts and clauses that match a call, and individuals as values and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.clauses import Clause
from contreason.knowledge.definitions.values import Free, Value, Values, named
from contreason.language import syntax as ast

Places = tuple[int, ...]


class Lookup:
    """Each index is made when it is first needed."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self.values_of, self.ids_of = cache(self._values_of), cache(self._ids_of)
        self.members = cache(self._members)
        self._rows, self._facts = cache(self._rows_of), cache(self._index_of_facts)
        self._clauses = cache(self._index_of_clauses)

    def facts(self, predicate: str, places: Places, pattern: Values) -> Sequence[Values]:
        """Those that agree with the pattern in its bound `places`."""
        return self._facts(predicate, places).get(tuple([pattern[p] for p in places]), ())

    def clauses(self, predicate: str, places: Places, pattern: Values) -> list[Clause]:
        found = (
            index.get(tuple([pattern[place] for place in shared]), ())
            for shared, index in self._clauses(predicate, places).items()
        )
        return list(chain.from_iterable(found))

    def value(self, term: ast.Term, assignment: Mapping[str, int], sort: str) -> Value:
        """A `Value` names a number that only a calculation gives."""
        if isinstance(term, ast.Value):
            return named(str(term.value))
        index = term.index if isinstance(term, ast.Constant) else assignment[term.name]  # type: ignore[union-attr]
        return self.values_of(sort)[index]

    def term(self, value: Value, sort: str) -> ast.Term:
        if type(value) is Free:
            return ast.Variable("_1")
        index = self.ids_of(sort).get(value)
        if index is None or (isinstance(value, int | float) and sort == ast.IMPLICIT_DOMAIN):
            return ast.Value(value)
        return self._kb.sorts[sort].constant(index)

    def atom(self, predicate: str, values: Values) -> ast.Atom:
        sorts = (sort.name for sort in self._kb.argument_sorts(predicate))
        return ast.Atom(predicate, tuple(map(self.term, values, sorts)))

    def _values_of(self, name: str) -> Sequence[Value]:
        sort = self._kb.sorts[name]
        return [*map(named, sort.individuals)] if sort.source == "names" else range(len(sort))

    def _ids_of(self, sort: str) -> dict[Value, int]:
        return {value: index for index, value in enumerate(self.values_of(sort))}

    def _members(self, name: str) -> dict[Value, None]:
        domain = self._kb.domains[name]
        return dict.fromkeys(map(self.values_of(domain.sort).__getitem__, domain.members))

    def _rows_of(self, predicate: str) -> list[Values]:
        program = self._kb.program
        if predicate in program.clauses:
            rows = list(program.facts.get(predicate, ()))
            owner = predicate.removesuffix("#stated")
            for place, sort in enumerate(
                self._kb.argument_sorts(owner) if rows and "#" not in owner else ()
            ):
                if len(self._kb.domains[sort.name].members) < len(sort):  # Some are held out.
                    rows = [row for row in rows if row[place] in self.members(sort.name)]
            return rows
        values = [self.values_of(sort.name) for sort in self._kb.argument_sorts(predicate)]
        return [
            tuple([some[index] for some, index in zip(values, row, strict=True)])
            for row in sorted(self._kb.symbols[predicate].true_for or ())
        ]

    def _index_of_facts(self, predicate: str, places: Places) -> dict[Values, list[Values]]:
        index: dict[Values, list[Values]] = {}
        for row in self._rows(predicate):
            index.setdefault(tuple([row[place] for place in places]), []).append(row)
        return index

    def _index_of_clauses(
        self, predicate: str, places: Places
    ) -> dict[Places, dict[Values, list[Clause]]]:
        """By those of the places in which their heads have constants."""
        indexes: dict[Places, dict[Values, list[Clause]]] = {}
        for clause in self._kb.program.clauses[predicate]:
            shared = tuple(place for place in places if clause.head[place] not in clause.variables)
            key = tuple(clause.start[clause.head[place]] for place in shared)
            indexes.setdefault(shared, {}).setdefault(key, []).append(clause)
        return indexes
