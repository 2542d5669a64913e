"""A model's networks and rules on one batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.rules.batches.contents import Contents
from contreason.rules.batches.examples import clause_of_examples, with_examples
from contreason.rules.batches.knowledge import with_batch
from contreason.rules.batches.needs import Needs
from contreason.rules.interpretation import Interpretation, points_of
from contreason.rules.learning.objective import RuleObjective
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.rules.learning.training_rules import TrainingRules
from contreason.semantics.exact.chains import IMPOSSIBLE
from contreason.semantics.grounding.clauses import EXAMPLE, Clause, clauses_of
from contreason.semantics.grounding.population import Range


class Binding:
    """`interpretation` is the `stored` one, with the batch's rows in place of its own.

    The stored individuals that a statement names stay in their domain, beside those rows.

    Args:
        needs: Of each statement that will be evaluated.
        last_named: For each sort, the last individual that any rule names.
    """

    def __init__(
        self,
        stored: Interpretation,
        contents: Contents,
        needs: Sequence[Needs],
        last_named: Mapping[str, int],
    ) -> None:
        self._contents, self._stored = contents, stored
        named: dict[str, set[int]] = {sort: set() for sort in contents.rows}
        for constant in (c for some in needs for c in some.constants if c.sort in named):
            named[constant.sort].add(constant.index)
        self._kept = {s: max([last_named.get(s, -1), *ids]) + 1 for s, ids in named.items()}
        columns = [column for some in needs for column in some.columns]
        kb, rows = with_batch(stored.guarded, contents, self._kept, columns), self._rows()
        if contents.examples:
            kb = with_examples(kb, contents.inputs, contents.examples)
        points = {sort for some in needs for sort in some.points if sort in rows}
        sorts = {name: replace(kb.sorts[name], points=points_of(rows[name])) for name in points}
        left_out = {s: frozenset(range(self._kept[s])) - ids for s, ids in named.items()}
        self.interpretation = stored.on(
            replace(kb, sorts={**kb.sorts, **sorts}),
            {**stored.held_out, **left_out},
            stored.networks.with_rows(rows, self._outcomes(kb)),
            max([contents.examples or 0, *map(len, rows.values())]),
        )

    def clauses(self, stored: Sequence[Clause]) -> list[Clause]:
        """The batch's labels, and the stored clauses as they read on the batch."""
        contents, kb = self._contents, self.interpretation.kb
        replaced = {*contents.rows, *contents.inputs}
        chosen, facts = set[str](), []
        for clause in stored:
            sorts = {column.sort for column in clause.columns.values()}
            if sorts and replaced.isdisjoint(sorts) and not contents.examples:
                facts.append(clause.afresh())
            else:
                chosen.update(statement.name for statement in clause.statements)
        statements = [
            s
            for s in kb.statements
            if s.name in chosen
            or (s.is_label and next(kb.learned_atoms(s.formula)).symbol in contents.labels)
        ]
        paired = {statement.name: self._of_examples(statement) for statement in statements}
        others = (statement for statement in statements if paired[statement.name] is None)
        population = self.interpretation.population
        return [*filter(None, paired.values()), *clauses_of(others, population), *facts]

    def clause(self, query: ast.Statement) -> Clause:
        return self._of_examples(query) or Clause([query], query.formula)

    def objective(self, clauses: list[Clause]) -> RuleObjective | None:
        """What teaches the closure's conclusions, if there is a default among the clauses."""
        rules, batch = [rule for c in clauses for rule in c.statements], self.interpretation
        if batch.settings.defaults == "plain" or all(rule.kind != "default" for rule in rules):
            return None
        batch.feature_sorts = list(dict.fromkeys([*batch.feature_sorts, *self._contents.rows]))
        batch.training = TrainingRules(batch.source, batch.kb, batch.held_out, batch.settings, ())
        batch.training.reasoned = [
            group for group in batch.training.reasoned if any(r.kind == "default" for r in group)
        ]
        reasoned = {rule.name for group in batch.training.reasoned for rule in group}
        for rule in (c.statements[0] for c in clauses if EXAMPLE in c.columns):
            if rule.name in reasoned:
                hint = 'write rules, or pass defaults="plain" to train on the defaults as rules'
                raise InputError("no default can bear on inputs or labels", rule.span, hint)
        return RuleObjective(
            batch, (rule.name for rule in rules), Rehearsal(clauses), is_repeated=False
        )

    def fresh(self, whole: Range) -> Range:
        """Without the stored individuals that stay in a domain of the batch."""
        if not (first := self._kept.get(whole.sort)):
            return whole
        ids = whole.ids[whole.ids >= first]
        return self.interpretation.population.listed((whole.key, "fresh"), whole.sort, ids)

    def _of_examples(self, statement: ast.Statement) -> Clause | None:
        if not self._contents.examples:
            return None
        return clause_of_examples(statement, self._contents.inputs, self.interpretation.population)

    def _rows(self) -> dict[str, Tensor]:
        networks, device = self._stored.networks, self._stored.population.device
        rows = {}
        for sort, given in self._contents.rows.items():
            rows[sort] = networks.seen(sort, given.to(device))
            if kept := self._kept[sort]:
                stored = networks.rows(sort, torch.arange(kept, device=device))
                rows[sort] = torch.cat([stored, rows[sort]])
        for sort, inputs in self._contents.inputs.items():
            # No statement reads an input that the batch lacks, so any rows can hold its place.
            places, other = range(len(self._stored.kb.sorts[sort])), next(iter(inputs.values()))
            parts = [networks.seen(sort, inputs.get(place, other).to(device)) for place in places]
            rows[sort] = torch.cat(parts)
        return rows

    def _outcomes(self, kb: KnowledgeBase) -> Mapping[str, Tensor]:
        """Logits by which each label is certain of its value."""
        tables = {}
        for name, positions in self._contents.outcomes.items():
            places = torch.as_tensor(positions, device=self._stored.population.device)
            tables[name] = (1 - functional.one_hot(places, kb.symbols[name].size)) * IMPOSSIBLE
        return tables
