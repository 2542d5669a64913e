"""A knowledge base as a loss, for the user's own training loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge, read_formula
from contreason.language import syntax as ast
from contreason.rules.interpretation import Interpretation
from contreason.rules.objective import RuleObjective
from contreason.rules.rehearsal import Rehearsal
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.grounding.frame import Frame
from contreason.settings.training import Settings
from contreason.settings.validation import validate


class Model(nn.Module):
    """Networks for a knowledge base's predicates, and its rules as a differentiable loss.

    Args:
        knowledge: A `.fol` file, the name of a bundled one, or a `KnowledgeBase`.
        predicates: Your own modules, in place of the built-in networks. Each takes one batch of
            rows for each argument, and returns logits: (batch,), or (batch, values) for a concept.
        domains: A domain's individuals as the rows of a tensor; an `nn.Parameter` is learned.
        **settings: As for `train`.
    """

    def __init__(
        self,
        knowledge: KnowledgeBase | str | Path,
        *,
        predicates: Mapping[str, nn.Module] | None = None,
        domains: Mapping[str, Tensor] | None = None,
        **settings: Any,
    ) -> None:
        check_arguments(Model.__init__, locals())
        super().__init__()
        self._interpretation = Interpretation(
            as_knowledge(knowledge),
            validate(Settings, settings),
            predicates=predicates,
            domains=domains,
            classify=False,
        )
        self._networks = self._interpretation.networks
        self._clauses: dict[tuple[str, ...] | None, list[Clause]] = {}
        self._objectives: dict[int, tuple[RuleObjective, Iterator[int]]] = {}

    def loss(self, rules: Iterable[str] | None = None, *, progress: float = 1.0) -> Tensor:
        """A scalar: CE(closure's targets) + 1 − satisfaction, or −log P(rule), of what is open.

        Args:
            rules: The names of the rules; by default all.
            progress: From 0 to 1, for the schedules of p.
        """
        check_arguments(Model.loss, locals())
        self._follow_device()
        clauses = self._chosen(rules)
        if id(clauses) not in self._objectives:
            names = (rule.name for clause in clauses for rule in clause.statements)
            objective = RuleObjective(self._interpretation, names, Rehearsal(clauses))
            self._objectives[id(clauses)] = objective, count(1)
        objective, calls = self._objectives[id(clauses)]
        return objective.loss(next(calls), progress)

    def satisfaction(self, rules: Iterable[str] | None = None, *, progress: float = 1.0) -> Tensor:
        """How well the rules hold, as a scalar from 0 to 1. The arguments are those of `loss`."""
        check_arguments(Model.satisfaction, locals())
        frame = self._frame(progress)
        return self._interpretation.semantics.satisfaction(self._chosen(rules), frame)

    def truth(self, formula: str) -> Tensor:
        """The truth of any formula on the training individuals, as a scalar from 0 to 1."""
        check_arguments(Model.truth, locals())
        query = ast.Statement("query", "formula", read_formula(self._interpretation.kb, formula))
        frame = self._frame(1.0)
        return self._interpretation.semantics.score(Clause([query], query.formula), frame)

    def _frame(self, progress: float) -> Frame:
        self._follow_device()
        return self._interpretation.measuring_frame(progress)

    def _follow_device(self) -> None:
        interpretation = self._interpretation
        first = next(chain(self.parameters(), self.buffers()), None)
        if first is not None and first.device != interpretation.population.device:
            interpretation.move_to(first.device)
            self._clauses.clear()
            self._objectives.clear()

    def _chosen(self, rules: Iterable[str] | None) -> list[Clause]:
        names = None if rules is None else (rules,) if isinstance(rules, str) else tuple(rules)
        if names not in self._clauses:
            known = self._interpretation.training.rules
            for name in set(names or ()) - known.keys():
                raise InputError(
                    f"there is no rule '{name}' to train on", None, suggest(name, known)
                )
            if not (clauses := self._interpretation.clauses(known if names is None else names)):
                raise InputError("there are no rules to train on")
            self._clauses[names] = clauses
        return self._clauses[names]
