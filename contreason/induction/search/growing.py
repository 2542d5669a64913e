"""A beam search for the conjunction that covers many of some rows, and few of some others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from contreason.induction.search.conditions import Conditions, RowSet

_BEAM, _LONGEST, _KEPT = 4, 6, 3


class _Conjunction(NamedTuple):
    own: tuple[int, ...]
    gains: RowSet
    losses: RowSet
    price: float


def conjunctions(
    conditions: Conditions,
    gains: RowSet,
    losses: RowSet,
    prices: np.ndarray,
    start: tuple[int, ...] = (),
) -> list[tuple[int, ...]]:
    """The best few that begin with `start`, by their gains less their losses and their price.

    `prices` has each condition's, in rows. The beam follows FOIL's information gain, since the
    first conditions of a good conjunction often lose more rows than they gain.
    """
    for number in start:
        gains, losses = (rows & conditions.rows_of(number) for rows in (gains, losses))
    if not gains or not len(prices):
        return []
    prior = np.log((gains.bit_count() + 1) / ((gains | losses).bit_count() + 2))
    beam, least_price = [_Conjunction(start, gains, losses, 0)], prices.min()
    found = {start: float(gains.bit_count() - losses.bit_count())} if start else {}
    for _ in range(_LONGEST):
        longer = []
        for one in beam:
            gained, lost = conditions.counts(one.gains), conditions.counts(one.losses)
            is_vain = (gained == 0) | (lost == one.losses.bit_count())
            worth = np.where(is_vain, -np.inf, gained - lost - prices)
            if worth[best := int(worth.argmax())] > -np.inf:
                found[tuple(sorted((*one.own, best)))] = worth[best] - one.price
            promise = gained * (np.log((gained + 1) / (gained + lost + 2)) - prior) - prices
            promise[is_vain] = -np.inf
            for _ in range(_BEAM):
                if promise[best := int(promise.argmax())] > -np.inf:
                    longer.append((promise[best] - one.price, best, one))
                    promise[conditions.beside[best]] = -np.inf
            conditions.work += 8 * len(prices) + 10_000
        to_beat, distinct = max([0, *found.values()]), dict[RowSet, _Conjunction]()
        for _, number, one in sorted(longer, key=lambda entry: -entry[0]):
            rows, price = conditions.rows_of(number), one.price + prices[number]
            new = _Conjunction((*one.own, number), one.gains & rows, one.losses & rows, price)
            if new.losses and new.gains.bit_count() - price - least_price > to_beat:
                distinct.setdefault(new.gains | new.losses, new)
        beam = list(distinct.values())[:_BEAM]
    return sorted(found, key=lambda own: -found[own])[:_KEPT]
