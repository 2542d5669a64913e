"""Who the variables range over: the training individuals, or the held-out ones."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.split import HeldOut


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
        self._codes: dict[str, Tensor] = {}
        for sort in kb.sorts.values():
            present = torch.ones(len(sort), dtype=torch.bool)
            present[sorted(held_out.get(sort.name, ()))] = False
            if unseen and not present.all():
                present = ~present
            self._places[sort.name] = torch.where(present, present.cumsum(0) - 1, -1).to(device)

    def domain(self, name: str) -> Range:
        if name not in self._ranges:
            domain = self.kb.domains[name]
            ids = self._tensor(domain.members)
            self._ranges[name] = self.listed(name, domain.sort, ids[self.has(domain.sort, ids)])
        return self._ranges[name]

    def single(self, sort: str, individual: int) -> Range:
        key = (sort, individual)
        if key not in self._ranges:
            self._ranges[key] = self.listed(key, sort, self._tensor([individual]))
        return self._ranges[key]

    def listed(self, key: object, sort: str, ids: Tensor) -> Range:
        positions = self._places[sort][ids]
        return Range(key, sort, ids, positions if bool((positions >= 0).all()) else None)

    def has(self, sort: str, ids: Tensor) -> Tensor:
        return self._places[sort][ids] >= 0

    def tuples(self, symbol: str, domains: Sequence[str]) -> list[Range]:
        """For each argument of a fixed predicate, its column of the tuples within `domains`."""
        keys = [(symbol, *domains, place) for place in range(len(domains))]
        if keys[0] not in self._ranges:
            listed = sorted(self.kb.symbols[symbol].true_for or ())
            columns = self._tensor(listed).reshape(len(listed), len(domains)).T
            within = [
                torch.isin(c, self.domain(d).ids) for c, d in zip(columns, domains, strict=True)
            ]
            for key, column, name in zip(keys, columns, domains, strict=True):
                ids = column[torch.stack(within).all(0)]
                self._ranges[key] = self.listed(key, self.kb.domains[name].sort, ids)
        return [self._ranges[key] for key in keys]

    def is_member(self, domain: str, ids: Tensor) -> Tensor:
        return self._lookup(f"domain {domain}", self.kb.domains[domain].members, ids)

    def is_true(self, symbol: str, arguments: Sequence[Tensor]) -> Tensor:
        """A fixed predicate on individuals that broadcast together."""
        name = f"symbol {symbol}"
        tuples = () if name in self._codes else self.kb.symbols[symbol].true_for or ()
        strides = self.strides(symbol)
        codes = [sum(i * stride for i, stride in zip(t, strides, strict=True)) for t in tuples]
        return self._lookup(name, codes, self.code(symbol, arguments))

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

    def _lookup(self, name: str, codes: Sequence[int], wanted: Tensor) -> Tensor:
        if name not in self._codes:
            self._codes[name] = self._tensor([*sorted(codes), 2**63 - 1])
        table = self._codes[name]
        return table[torch.searchsorted(table, wanted.contiguous())] == wanted

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.device)
