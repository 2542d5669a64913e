"""The rows of a table, with its columns and the user's own predicates as conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from contreason.diagnostics import InputError, warn, warning
from contreason.induction.examples import columns
from contreason.induction.examples.base import Examples, Stated, positions_of
from contreason.induction.examples.premises import premises_in, rules_about_a_row
from contreason.induction.search.conditions import Column
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.relations import Ids
from contreason.knowledge.shapes import concluded
from contreason.language import syntax as ast
from contreason.language.boolean import Truths
from contreason.language.printer import show, show_name
from contreason.logic.defaults.revision import with_consistent_labels
from contreason.logic.grounding.groups import kinds_of, rule_groups
from contreason.logic.limits import Limits
from contreason.logic.theory import Theory
from contreason.tables.features import MISSING, Feature
from contreason.tables.labels import Positions


class TableRows(Examples):
    """The target's own labels are no part of the knowledge here, so they answer for no row."""

    def __init__(
        self, kb: KnowledgeBase, target: Symbol, wanted: Positions, held_out: Ids, limits: Limits
    ) -> None:
        kept = (s for s in kb.statements if not (s.is_label and target.name in concluded(kb, s)))
        kb = with_consistent_labels(replace(kb, statements=tuple(kept)), limits)
        super().__init__(kb, target, wanted, held_out, limits)
        self.sort, self.rules = kb.argument_sorts(target.name)[0], kb.rules
        self.members = np.asarray(kb.domains[target.domains[0]].members, np.int64)
        self._values = [self.read(text) for text in self.conclusions]

    @cached_property
    def columns(self) -> list[Column]:
        found = [column for feature in self._features() if (column := self._column(feature))]
        texts = {_plain(c.text): c.text for column in found for c in column.conditions}
        about = list(self._rules_about_target())
        required = [part for _, parts, _ in about for part in parts]
        for premise in dict.fromkeys(
            [*required, *premises_in(self.kb, self.target, self.variable)]
        ):
            if _plain(show(premise)) not in texts:
                column = self._premise(premise)
                texts |= {_plain(condition.text): condition.text for condition in column.conditions}
                texts[_plain(show(premise))] = column.conditions[0].text
                found.append(column)
        self.stated = [
            Stated(name, tuple(texts[_plain(show(part))] for part in parts), value)
            for name, parts, value in about
        ]
        return found

    @cached_property
    def allowed(self) -> Truths:
        return self._each_row([], self._values, _is_possible)

    def answers(self, added: Sequence[ast.Statement], patterns: Truths) -> Positions:
        return positions_of(self._each_row(added, self._values, _is_true))

    def _each_row(
        self,
        added: Sequence[ast.Statement],
        formulas: Sequence[ast.Formula],
        test: Callable[[Theory, int], bool],
    ) -> Truths:
        """Rows that the rules cannot tell apart are asked about once."""
        kb, name = self.kb, self.variable
        bindings = (ast.Binding(name, self.target.domains[0]),)
        asked = ast.query(ast.Quantified("forall", bindings, ast.disjunction(*formulas)))
        groups = rule_groups(kb, [asked, *(r for r in self.rules if r in kb.trainable), *added])
        linked = next(group for group in groups if asked in group)
        kinds, rules = kinds_of(kb, linked), [rule for rule in linked if rule is not asked]
        ranking = self.with_ranks(added).ranking
        theory = Theory(kb, rules, self.limits, among=kinds, ranking=ranking).consistent()
        theory.assume_uniform_concepts()
        members = kb.domains[self.target.domains[0]].member_set
        alike = kinds[self.sort.name] if kinds else {row: [row] for row in members}
        found = np.zeros((len(self.sort), len(formulas)), bool)
        for first in members & alike.keys():
            cases = (ast.substitute(f, {name: self.sort.constant(first)}) for f in formulas)
            found[alike[first]] = [test(theory, theory.ground(ast.query(case))) for case in cases]
        return found

    def _rules_about_target(self) -> Iterator[tuple[str, list[ast.Formula], int | None]]:
        """As the fields of `Stated`. A default may reach the target through strict rules."""
        for rule, conditions, conclusion in rules_about_a_row(self.kb, self.target, self.variable):
            if rule.kind != "default":
                yield rule.name, conditions, None
            elif conclusion in self._values:
                yield rule.name, conditions, self._values.index(conclusion)
            else:
                cases = [ast.conjunction(conclusion, value) for value in self._values]
                left = self._each_row([], cases, _is_possible)[self.members].any(0)
                if (self.allowed[self.members].any(0) & ~left).any():
                    yield rule.name, conditions, int(left.argmax()) if left.sum() == 1 else None

    def _features(self) -> Iterator[Feature]:
        """The networks' own, and the further columns that the user's rules read."""
        yield from self.sort.encoding
        read = (column for rule in self.rules for column in columns_in(rule.formula))
        types = {c.name: c.type for c in read if c.sort == self.sort.name and c.type != "truth"}
        yield from (Feature(*pair) for pair in types.items() if pair[0] not in self.sort.features)

    def _column(self, feature: Feature) -> Column | None:
        """A declared symbol or a built-in word may hide a title, though not in another case."""
        title = " ".join(feature.title.split())
        for spelling in (show_name(title), columns.quoted(title), show_name(title.swapcase())):
            column = self._column_named(feature, f"{spelling}({self.variable})")
            if not column.conditions:
                return None
            with suppress(InputError):
                tests = [self.read(column.conditions[end].text) for end in (0, -1)]
                if all(self.kb.is_crisp(test) and columns_in(test) for test in tests):
                    return column
        message = f"no formula can read the column '{feature.title}', so it is left out"
        warn([warning(message, self.sort.span, "a declared symbol hides it: rename one of them")])
        return None

    def _column_named(self, feature: Feature, term: str) -> Column:
        title, rows = feature.title, self.training
        values, missing = self.sort.values(title, feature.type)
        if feature.type != "category":
            return columns.of_numbers(title, term, values, rows, are_days=feature.type == "date")
        filled = rows[~missing[rows]]
        first = dict(zip(values[filled][::-1].tolist(), filled[::-1].tolist(), strict=True))
        levels = (
            level for level in feature.fitted(values[filled]).levels or () if level != MISSING
        )
        cells = {level: (self.sort.text(title, first[level]) or "").split() for level in levels}
        texts = {level: columns.quoted(" ".join(words)) for level, words in cells.items()}
        return columns.of_categories(title, term, values, missing, texts, rows)

    def _premise(self, premise: ast.Formula) -> Column:
        """Where the rules leave it open, only the premise itself acts as if it were false."""
        if self.kb.is_crisp(premise):
            everyone = np.arange(len(self.sort))
            truths = Crisp(self.kb).evaluate(premise, {self.variable: everyone})
            truths, is_settled = np.broadcast_to(truths, len(everyone)), True
        else:
            both = self._each_row([], [premise, ast.negation(premise)], _is_true)
            truths, is_settled = both[:, 0], bool(both[self.members].any(1).all())
        column = columns.of_formula(premise, truths)
        return column if is_settled else column._replace(conditions=column.conditions[:1])


def _is_possible(theory: Theory, formula: int) -> bool:
    return theory.possible([formula])


def _is_true(theory: Theory, formula: int) -> bool:
    return theory.answer(formula)[0] == "true"


def _plain(text: str) -> str:
    return text.replace('"', "")
