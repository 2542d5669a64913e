"""A run's beliefs and decisions about rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from contreason.diagnostics import Diagnostic, counted, listing, warn, warning
from contreason.display import html_table
from contreason.knowledge.base import Symbol
from contreason.logic.rows.evidence import Rows, distinct_rows
from contreason.rules.deciding.decisions import Decisions
from contreason.rules.deciding.function_values import BoundedExplainer
from contreason.rules.deciding.new_rows import (
    new_rows,
    novelties_for,
    settled,
    sort_for,
    with_table,
)
from contreason.rules.deciding.reasons import RowExplanation
from contreason.rules.deciding.row_model import Decided
from contreason.rules.deciding.statuses import (
    BELIEVED,
    COVERED,
    DISBELIEVED,
    OPEN,
    TORN,
    Statuses,
    status_of,
)
from contreason.rules.interpretation import Interpretation
from contreason.tables.files.pieces import Piece, witnesses_in
from contreason.tables.labels import UNKNOWN
from contreason.tables.new_rows import total_row
from contreason.tables.table import Table

_FEW_ROWS, _NAMED_ROWS = 500, 3


@dataclass(frozen=True)
class Estimate:
    """Of one symbol on one row.

    `truth` and `status` are what the network alone believes: for a concept, of its likeliest
    `value`. `decision` obeys the strict rules, and is `None` if they leave the row no assignment.
    `probability` is conditioned on them: a predicate's is that of true, and a concept's that of
    its decision.
    """

    truth: float
    status: str
    value: int | str | None = None
    decision: bool | int | str | None = None
    probability: float | None = None
    why: RowExplanation | None = None


@dataclass(frozen=True)
class Quantity:
    """Of one function on one row: a number, or a list of them for a vector.

    `estimate` is what the network alone gives. `value` obeys the strict rules, and is `None` if
    they leave the row no decision.
    """

    estimate: float | list[float]
    value: float | list[float] | None = None
    why: RowExplanation | None = None


@dataclass(frozen=True)
class Prediction:
    """`clash` names the strict rules that leave the row no decision, if they do."""

    name: str
    predicates: dict[str, Estimate | Quantity]
    clash: list[str] = field(default_factory=list)

    def _repr_html_(self) -> str:
        rows = (
            [name, e.value, None, e.why and e.why.text]
            if isinstance(e, Quantity)
            else [name, e.decision, e.probability, e.why and e.why.text]
            for name, e in self.predicates.items()
        )
        return html_table([self.name, "decision", "probability", "why"], rows)


class Predictions(NamedTuple):
    """Column by column: for each symbol, an array for each field of `Estimate` or `Quantity`."""

    names: list[str]
    symbols: dict[str, dict[str, NDArray[Any]]]
    clashes: dict[int, list[str]]

    def by_row(self) -> list[Prediction]:
        rows = [Prediction(name, {}, self.clashes.get(n, [])) for n, name in enumerate(self.names)]
        for symbol, fields in self.symbols.items():
            for row, *cells in zip(rows, *(some.tolist() for some in fields.values()), strict=True):
                known = {name: c for name, c in zip(fields, cells, strict=True) if c == c}
                row.predicates[symbol] = (Estimate if "truth" in known else Quantity)(**known)
        return rows


class Clashes:
    """Counts the rows that each set of rules leaves without a decision, and names a few."""

    def __init__(self, file: str) -> None:
        self._file, self._counts, self._names = file, Counter[str](), dict[str, list[str]]()

    def add(self, clashes: Mapping[int, list[str]], names: Sequence[str]) -> None:
        for row, rules in clashes.items():
            self._counts[named := listing(rules)] += 1
            if self._counts[named] <= _NAMED_ROWS:
                self._names.setdefault(named, []).append(names[row])

    def warnings(self) -> Iterator[Diagnostic]:
        for rules, count in self._counts.items():
            more = f" and {count - _NAMED_ROWS:,} more" * (count > _NAMED_ROWS)
            rows = f"{counted(count, 'row')} of '{self._file}'"
            yield warning(
                f"no decision for {rows} ({listing(self._names[rules])}{more}), "
                f"where these rules clash: {rules}"
            )


def decided_pieces(
    trained: Interpretation, pieces: Iterable[Piece], domain: str | None
) -> Iterator[tuple[Piece, Decided]]:
    """Each with its decimal marks settled. Warnings that count rows come after the last."""
    first = next(rest := iter(pieces))
    sort = sort_for(trained.source, first.table, domain)
    novelties, clashes = novelties_for(sort), Clashes(first.table.file)
    decimals = settled(sort, first.table).decimals
    for piece in chain([first], rest):
        table = replace(piece.table, decimals=decimals)
        rows, decider, notes = new_rows(trained.source, table, trained.decider(sort.name))
        warn(() if piece.start else notes)
        added = (values[len(sort) :] for values in rows.kb.sorts[sort.name].columns)
        novelties.add(table, piece.lead, dict(zip(sort.features, added, strict=True)))
        decided = trained.row_model.decide_new(rows.part(slice(piece.lead, None)), decider)
        if found := decided.clashes():
            clashes.add(found, piece.titles())
        yield piece._replace(table=table), decided
    warn([*novelties.warnings(), *clashes.warnings(), *total_row(table)])


def predict(trained: Interpretation, piece: Piece, decided: Decided, *, why: bool) -> Predictions:
    (rows, decisions, explainer), columns = decided, {}
    names, coverages = piece.titles(), _coverages(trained, piece.table, rows, decisions)
    for name in (*decisions.values, *rows.values):
        if isinstance(explainer, BoundedExplainer) and name in rows.values:
            both = {"estimate": explainer.estimated.values[name], "value": rows.values[name]}
            columns[name] = {field: _numbers(some) for field, some in both.items()}
        else:
            columns[name] = fields_of(trained.source.symbols[name], decisions, coverages.get(name))
        if why:
            explanations = [explainer.explain(name, *row) for row in enumerate(names)]
            columns[name]["why"] = np.array(explanations, object)
    return Predictions(names, columns, decided.clashes())


def _numbers(values: NDArray[np.float64]) -> NDArray[Any]:
    """An entry for each row, which for a vector is a list."""
    if values.shape[1] == 1:
        return values[:, 0]
    lists = np.empty(len(values), object)
    for place, row in enumerate(values.tolist()):
        lists[place] = row if row[0] == row[0] else None
    return lists


def fields_of(
    symbol: Symbol, decisions: Decisions, coverages: NDArray[Any] | None
) -> dict[str, NDArray[Any]]:
    beliefs, probabilities = decisions.beliefs[symbol.name], decisions.probabilities[symbol.name]
    values = decisions.values[symbol.name]
    choices, everyone = np.array([*symbol.choices, None], object), np.arange(len(values))
    truths = beliefs.max(1) if symbol.values else beliefs[:, 1]
    # A status hangs only on the coverage, and on whether the truth is low, middling or high.
    statuses = np.array(
        [[status_of(t, [c]) for t in (0, 0.5, 1)] for c in (OPEN, COVERED, TORN)], object
    )
    bands = 1 + (truths >= BELIEVED) - ((truths <= DISBELIEVED) & (not symbol.values))
    return {
        "truth": truths,
        "status": statuses[COVERED if coverages is None else coverages, bands],
        **({"value": choices[beliefs.argmax(1)]} if symbol.values else {}),
        "decision": choices[values],
        "probability": probabilities[everyone, values if symbol.values else 1],
    }


def _coverages(
    trained: Interpretation, table: Table, rows: Rows, decisions: Decisions
) -> dict[str, NDArray[Any]]:
    """Labels cover every row. For other symbols, rows that the rules see alike are asked once."""
    unlabelled = [name for name in decisions.beliefs if name not in trained.networks.absent]
    if not unlabelled:
        return {}
    sort = trained.source.argument_sorts(unlabelled[0])[0]
    first = kinds = np.arange(len(rows.ids))
    if len(rows.ids) > _FEW_ROWS:
        firm = [
            np.where(b.max(1) >= BELIEVED, b.argmax(1), UNKNOWN) for b in decisions.beliefs.values()
        ]
        patterns = (rules.patterns(rows) for rules in trained.decider(sort.name).theories)
        first, kinds = distinct_rows(np.column_stack([*firm, *patterns]).astype(np.int16))
    asked = rows.ids[first] - len(sort)
    further = np.setdiff1d(witnesses_in(table, set()), asked)
    grown = with_table(trained.source, sort.name, table.part(np.append(asked, further)))
    statuses = Statuses(trained.successor(grown, trained.settings, trained.held_out))
    ids = torch.arange(len(sort), len(sort) + len(first), device=trained.population.device)
    return {name: statuses.coverage(name, [ids]).cpu().numpy()[kinds] for name in unlabelled}
