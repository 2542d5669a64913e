"""The knowledge that training may see, and which of it is taught through its closure."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, cached_property

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.row_rules import supervised_rules
from contreason.knowledge.shapes import concluded, is_smooth, named_individuals
from contreason.knowledge.split import HeldOut
from contreason.language import syntax as ast
from contreason.logic.defaults.revision import with_consistent_labels
from contreason.logic.graphs.horn import reads_a_graph
from contreason.logic.grounding.groups import rule_groups, without_rows
from contreason.rules.learning.reasoning import Reasoning
from contreason.settings.training import Settings


class TrainingRules:
    """`rules` are the `completed` ones, less those that name a held-out row.

    The `supervised` ones are about `classified` symbols alone.
    """

    def __init__(
        self,
        source: KnowledgeBase,
        completed: KnowledgeBase,
        held_out: HeldOut,
        settings: Settings,
        classified: Collection[str],
    ) -> None:
        self._source, self._held_out, self._settings = source, held_out, settings
        self.supervised = {rule.name for rule in supervised_rules(source)} if classified else set()
        self.reasoning = cache(lambda group: Reasoning(self.kb, settings.limits))
        """For the number of a group in `reasoned`."""
        self.rules = {
            rule.name: rule
            for rule in completed.trainable
            if not any(c.index in held_out.get(c.sort, ()) for c in named_individuals(rule.formula))
        }

    @cached_property
    def kb(self) -> KnowledgeBase:
        return with_consistent_labels(
            without_rows(self._source, self._held_out), self._settings.limits
        )

    @cached_property
    def reasoned(self) -> list[list[ast.Statement]]:
        """The groups of rules with a default, with labels, or with facts to be relearned."""
        kb = self._source

        def needs_closure(rule: ast.Statement) -> bool:
            return (
                rule.kind == "default"
                or (rule.is_label and not is_smooth(rule.formula))
                or not kb.revised.isdisjoint(concluded(kb, rule))
            )

        if self._settings.defaults == "plain":
            return []
        groups = rule_groups(kb, (rule for rule in kb.trainable if rule.name in self.rules))
        left = (group for group in groups if any(r.name not in self.supervised for r in group))
        # A graph has too many atoms for the closure. Forward chaining stands in for it.
        left = (g for g in left if not any(reads_a_graph(kb, rule) for rule in g))
        return [group for group in left if any(map(needs_closure, group))]
