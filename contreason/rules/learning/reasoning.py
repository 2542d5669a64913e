"""The closure of each group of rules, with what the stage before has already worked out."""

from __future__ import annotations

from collections.abc import Sequence

from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.logic.consequences import Beliefs, Conclusion, Consequences
from contreason.logic.defaults.ranking import Worlds
from contreason.logic.limits import Limits
from contreason.rules.learning.targets import Targets


class Reasoning:
    """Of one group. It only saves time: a run that is resumed without it gives the same numbers."""

    def __init__(self, kb: KnowledgeBase, limits: Limits) -> None:
        self._kb, self._limits = kb, limits
        self._premises: object = None
        self._ranks: dict[str, int] = {}
        self._worlds: Worlds = {}
        self._conclusions: list[Conclusion] = []
        self.targets: dict[str, Targets] = {}
        """The last that were made of its conclusions."""

    def conclusions(self, rules: Sequence[ast.Statement], beliefs: Beliefs) -> list[Conclusion]:
        if (premises := ([rule.name for rule in rules], [*beliefs.items()])) != self._premises:
            found = Consequences(
                self._kb, rules, self._limits, beliefs, None, self._ranks, self._worlds
            )
            self._conclusions = list(found.conclusions())
            self._premises, self._ranks = premises, found.theory.ranking.ranks
        return self._conclusions
