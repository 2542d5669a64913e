"""A knowledge base as a loss, for the user's own training loop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count
from math import isfinite
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError, counted, suggest
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.loading.questions import read_formula
from contreason.language import syntax as ast
from contreason.rules.batches.axes import truths_over
from contreason.rules.batches.binding import Binding
from contreason.rules.batches.contents import Batch, Contents, checked_rows
from contreason.rules.batches.needs import Needs
from contreason.rules.graphs.objective import LinkObjective
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.objective import STEPS_A_GUESS, RuleObjective
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.semantics.grounding.clauses import Clause
from contreason.settings.training import Settings
from contreason.settings.validation import validate
from contreason.training.objective import Objective


class Model(nn.Module):
    """Networks for a knowledge base's symbols, and its rules as a differentiable loss.

    Each method reads the stored individuals, or those of a `batch`. That maps names to tensors:

        a domain               its rows, (n, ...), in place of the stored ones
        a subdomain            which of those rows are in it, (n,)
        a fixed predicate      where it is true, with a dimension for each argument
        a learned symbol       its labels, (n,) or (n, width); or the pair (labels, mask)
        a column               its numbers, (n,)
        each input and label   a row for each example; the i-th rows go together

    Args:
        knowledge: A `.fol` file, the name of a bundled one, or a `KnowledgeBase`.
        predicates: Your own modules, for any predicate, concept or function. Each takes one batch
            of rows for each argument. It returns logits, (batch,) or for a concept (batch, values),
            or a function's values, (batch, width).
        domains: A domain's individuals as the rows of a tensor; an `nn.Parameter` is learned. Or
            only the shape of one row, where batches will bring the rows.
        **settings: As for `train`.
    """

    def __init__(
        self,
        knowledge: KnowledgeBase | str | Path,
        *,
        predicates: Mapping[str, nn.Module] | None = None,
        domains: Mapping[str, Tensor | int | tuple[int, ...]] | None = None,
        **settings: Any,
    ) -> None:
        check_arguments(Model.__init__, locals())
        super().__init__()
        kb, modules, given = as_knowledge(knowledge), dict(predicates or {}), domains or {}
        labels = {s.name for s in kb.symbols.values() if s.kind == "label"} - modules.keys()
        shapes = {name for name, rows in given.items() if isinstance(rows, int | tuple)}
        sourceless = {sort.name for sort in kb.sorts.values() if sort.source == "inputs"}
        self._awaited = labels | shapes | (sourceless - given.keys())
        self._interpretation = Interpretation(
            kb,
            validate(Settings, settings),
            predicates=modules | {name: nn.Identity() for name in labels},
            domains={name: _stored_rows(kb, name, rows) for name, rows in given.items()},
            classify=False,
        )
        self._networks = self._interpretation.networks
        self._networks.is_checked = True
        self._clauses: dict[tuple[str, ...] | None, list[Clause]] = {}
        self._batches = count(1)
        self._objectives: dict[int, tuple[Objective, Iterator[int]]] = {}

    def loss(
        self,
        rules: Iterable[str] | None = None,
        *,
        batch: Batch | None = None,
        progress: float = 1.0,
    ) -> Tensor:
        """A scalar: CE(closure's targets) + 1 − satisfaction, or −log P(rule), of what is open.

        Args:
            rules: The names of the rules; by default all. A batch's labels always count.
            batch: Fresh individuals, and what is known of them.
            progress: From 0 to 1, for the schedules of p.
        """
        _refuse_batch_as(rules)
        check_arguments(Model.loss, locals())
        if batch and (chained := self._interpretation.kb.graphs and self._interpretation.chaining):
            rules = [rule.name for clause in self._chosen(rules) for rule in clause.statements]
            if links := [name for name in rules if name in chained.clauses]:
                others = [name for name in rules if name not in chained.clauses]
                on_batch = self.loss(others, batch=batch, progress=progress)
                return on_batch + self.loss(links, progress=progress)
        clauses, binding = self._bound(rules, batch)
        if binding is None:
            if id(clauses) not in self._objectives:
                self._objectives[id(clauses)] = self._objective(clauses), count(1)
            objective, calls = self._objectives[id(clauses)]
            return _finite("loss", objective.loss(next(calls), progress))
        if teacher := binding.objective(clauses):
            return _finite("loss", teacher.loss(min(next(self._batches), STEPS_A_GUESS), progress))
        frame = binding.interpretation.training_frame(progress)
        return _finite("loss", binding.interpretation.semantics.loss(clauses, frame))

    def satisfaction(
        self,
        rules: Iterable[str] | None = None,
        *,
        batch: Batch | None = None,
        progress: float = 1.0,
    ) -> Tensor:
        """How well the rules hold, as a scalar from 0 to 1.

        Args:
            rules: The names of the rules; by default all.
            batch: Fresh individuals, and what is known of them.
            progress: From 0 to 1, for the schedules of p.
        """
        _refuse_batch_as(rules)
        check_arguments(Model.satisfaction, locals())
        clauses, binding = self._bound(rules, batch)
        frame = (binding.interpretation if binding else self._interpretation).measuring_frame(
            progress
        )
        return _finite("satisfaction", self._interpretation.semantics.satisfaction(clauses, frame))

    def truth(
        self, formula: str, *, batch: Batch | None = None, over: Iterable[str] = ()
    ) -> Tensor:
        """The truth of any formula, from 0 to 1, on the training individuals or on a batch.

        Args:
            formula: Or the name of a query.
            batch: As for `loss`.
            over: Free or outermost universal variables, each of which gets a dimension of the
                result in place of a mean. An input's name gives one for the examples.
        """
        check_arguments(Model.truth, locals())
        self._follow_device()
        stored = self._interpretation
        query = ast.query(read_formula(stored.kb, formula))
        binding = self._binding([Needs.of(stored.source, query)], batch)
        clause = binding.clause(query) if binding else Clause([query], query.formula)
        if names := [over] if isinstance(over, str) else [*over]:
            return _finite("truth", truths_over(names, clause, stored, binding))
        frame = (binding.interpretation if binding else stored).measuring_frame()
        return _finite("truth", stored.semantics.score(clause, frame))

    def forward(self, symbol: str, *rows: Tensor) -> Tensor:
        """A symbol's network alone: logits, (n,) or (n, values), or a function's (n, width).

        Args:
            symbol: A learned predicate, concept or function.
            *rows: For each argument, n rows as a batch would have them. The i-th rows go together.
        """
        check_arguments(Model.forward, locals())
        self._follow_device()
        kb, device = self._interpretation.source, self._interpretation.population.device
        learned = [s.name for s in kb.symbols.values() if s.is_learned and s.kind != "label"]
        if symbol not in learned:
            raise InputError(
                f"there is no learned symbol '{symbol}'", None, suggest(symbol, learned)
            )
        sorts = kb.argument_sorts(symbol)
        sizes = {len(checked_rows(symbol, some)) for some in rows}
        if len(rows) != len(sorts) or len(sizes) > 1:
            message = f"'{symbol}' takes {counted(len(sorts), 'tensor')}"
            raise InputError(message + ", equally long" * (len(sorts) > 1), kb.symbols[symbol].span)
        seen = [
            self._networks.seen(sort.name, some.to(device))
            if sort.name in kb.sorts
            else some.to(device)
            for sort, some in zip(sorts, rows, strict=True)
        ]
        return self._networks.logits(symbol, seen, [(len(some),) for some in seen])

    def _bound(
        self, rules: Iterable[str] | None, batch: Batch | None
    ) -> tuple[list[Clause], Binding | None]:
        self._follow_device()
        clauses = self._chosen(rules)
        needs = [self._needs[rule.name] for clause in clauses for rule in clause.statements]
        if binding := self._binding(needs, batch):
            clauses = binding.clauses(clauses)
        if not clauses:
            raise InputError("there are no rules to train on")
        return clauses, binding

    def _binding(self, needs: Sequence[Needs], batch: Batch | None) -> Binding | None:
        if not (batch or self._awaited):
            return None
        kb = self._interpretation.source
        contents = Contents(kb, batch or {})
        # A batch's rows come with labels of their own, or with none.
        needs = [some for some in needs if not some.statement.is_label]
        for some in needs:
            some.require(kb, contents, self._awaited)
        return Binding(self._interpretation, contents, needs, self._last_named) if batch else None

    @cached_property
    def _needs(self) -> dict[str, Needs]:
        source, completed = self._interpretation.source, self._interpretation.kb
        return {rule.name: Needs.of(source, rule) for rule in completed.rules}

    @cached_property
    def _last_named(self) -> dict[str, int]:
        named = (constant for needs in self._needs.values() for constant in needs.constants)
        return dict(sorted((constant.sort, constant.index) for constant in named))

    def _objective(self, clauses: list[Clause]) -> Objective:
        """Any of a graph's facts or Horn clauses stands for all of them."""
        interpretation, chained = self._interpretation, self._interpretation.chaining.clauses
        names = (rule.name for clause in clauses for rule in clause.statements)
        others = [clause for clause in clauses if clause.statements[0].name not in chained]
        objective = RuleObjective(interpretation, names, Rehearsal(others))
        if len(others) == len(clauses):
            return objective
        return LinkObjective(interpretation, interpretation.kb.graphs, objective)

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
            self._clauses[names] = self._interpretation.clauses(known if names is None else names)
        return self._clauses[names]


def _stored_rows(kb: KnowledgeBase, name: str, given: Tensor | int | tuple[int, ...]) -> Tensor:
    """For a shape, rows that only show the networks how wide they must be."""
    if not isinstance(given, int | tuple):
        return given
    shape = given if isinstance(given, tuple) else (given,)
    if not all(isinstance(size, int) and size > 0 for size in shape):
        raise InputError(f"the shape of a row of '{name}' has sizes from 1 up, not {given}")
    return torch.zeros(len(kb.sorts.get(name, ())), *shape)


def _refuse_batch_as(rules: object) -> None:
    if isinstance(rules, Tensor) or (
        isinstance(rules, Mapping) and any(isinstance(part, Tensor) for part in rules.values())
    ):
        hint = 'pass tensors as batch={"Domain": rows}'
        raise InputError("the argument 'rules' takes the names of rules", None, hint)


def _finite(what: str, value: Tensor) -> Tensor:
    if not (value.isfinite().all() if value.dim() else isfinite(value.item())):
        hint = "a module may have given infinite logits; if training diverges, lower its rate"
        raise InputError(f"the {what} is not finite", None, hint)
    return value
