"""Who the variables range over: the training individuals, or the held-out ones."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.joins import Plan
from contreason.knowledge.relations import Rows
from contreason.knowledge.split import HeldOut
from contreason.language import syntax as ast


class Range(NamedTuple):
    """Some individuals of a sort. `key` is equal for equal ranges.

    `positions` are their places in the sort's own range, or `None` if they are not all in it.
    """

    key: object
    sort: str
    ids: Tensor
    positions: Tensor | None


class Population:
    def __init__(
        self, kb: KnowledgeBase, held_out: HeldOut, device: torch.device, *, unseen: bool = False
    ) -> None:
        """With `unseen`, a sort that has held-out rows is narrowed to those."""
        self.kb, self.device = kb, device
        self._places: dict[str, Tensor] = {}
        self._ranges: dict[object, Range] = {}
        self._joins: dict[Plan, dict[str, Range] | None] = {}
        self.readings: dict[str, tuple[ast.Statement, object, list[ast.Constant]]] = {}
        """Of each statement that has been made into a clause, as `clauses_of` has read it."""
        self.shapes: dict[object, tuple[int, int]] = {}
        """A number for each shape of clause, and how many of them a stack takes."""
        for sort in kb.sorts.values():
            present = torch.ones(len(sort), dtype=torch.bool)
            present[sorted(held_out.get(sort.name, ()))] = False
            if unseen and not present.all():
                present = ~present
            self._places[sort.name] = torch.where(present, present.cumsum(0) - 1, -1).to(device)
        self.crisp = Crisp(kb, present={s: p.cpu().numpy() >= 0 for s, p in self._places.items()})

    def domain(self, name: str) -> Range:
        if name not in self._ranges:
            ids = self._tensor(self.crisp.range_of(name))
            self._ranges[name] = self.listed(name, self.kb.domains[name].sort, ids)
        return self._ranges[name]

    def narrowed(self, plan: Plan, binding: ast.Binding) -> Range:
        """The individuals that a guard leaves to one of its variables."""
        whole, ids = self.domain(self.kb.domain_of(binding).name), plan.domains[binding.name]
        key = (plan, "domain", binding.name)
        if len(ids) < len(whole.ids) and key not in self._ranges:
            self._ranges[key] = self.listed(key, whole.sort, self._tensor(ids))
        return self._ranges.get(key, whole)

    def joined(self, plan: Plan, bindings: Sequence[ast.Binding]) -> dict[str, Range] | None:
        """The linked variables' tuples; `None` if they are too many, or vary with an outer case."""
        if plan not in self._joins:
            rows = None if plan.outer else plan.whole_linked()
            self._joins[plan] = None if rows is None else self.columns(plan, rows, bindings)
        return self._joins[plan]

    def columns(self, key: object, rows: Rows, bindings: Sequence[ast.Binding]) -> dict[str, Range]:
        sorts = {b.name: self.kb.domain_of(b).sort for b in bindings if b.name in rows}
        return {n: self.listed((key, n), sort, self._tensor(rows[n])) for n, sort in sorts.items()}

    def single(self, sort: str, individual: int) -> Range:
        key = (sort, individual)
        if key not in self._ranges:
            self._ranges[key] = self.listed(key, sort, self._tensor([individual]))
        return self._ranges[key]

    def listed(self, key: object, sort: str, ids: Tensor) -> Range:
        positions = self._places[sort][ids]
        return Range(key, sort, ids, positions if bool((positions >= 0).all()) else None)

    def strides(self, symbol: str) -> list[int]:
        sizes = [len(sort) for sort in self.kb.argument_sorts(symbol)]
        if prod(sizes) >= 2**63:
            message = f"'{symbol}' has more than 2^63 possible tuples"
            raise InputError(message, self.kb.symbols[symbol].span)
        return [prod(sizes[place + 1 :]) for place in range(len(sizes))]

    def code(self, symbol: str, arguments: Sequence[Tensor]) -> Tensor:
        """One number for each tuple of arguments."""
        pairs = zip(arguments, self.strides(symbol), strict=True)
        return sum((ids * stride for ids, stride in pairs), start=self._tensor(0))

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)
