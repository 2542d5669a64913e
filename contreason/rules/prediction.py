"""A run's beliefs about rows that it has never seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch

from contreason.diagnostics import InputError, listing, suggest, warn
from contreason.knowledge.base import Domain, KnowledgeBase, Sort
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.loading.domains import with_rows
from contreason.rules import measures
from contreason.rules.interpretation import Interpretation
from contreason.rules.statuses import Statuses, status_of
from contreason.tables.features import unseen_categories
from contreason.tables.new_rows import Convention, far_values, ranges_of, settle_numbers
from contreason.tables.table import Table, key


@dataclass(frozen=True)
class Estimate:
    """For a concept, `value` is the likeliest one and `truth` its probability."""

    truth: float
    status: str
    value: int | str | None = None


@dataclass(frozen=True)
class Prediction:
    name: str
    predicates: dict[str, Estimate]


def predict_rows(trained: Interpretation, table: Table, domain: str | None) -> list[Prediction]:
    """Only the features, the columns that rules read and the names are read."""
    table = _without_split(table)
    kb = trained.source
    old = _sort_for(kb, table, domain)
    table = settle_numbers(table, Convention.of(old.tables[0]))
    sort = with_rows(old, table, None)
    for column in (c for rule in kb.trainable for c in columns_in(rule.formula)):
        if column.sort == old.name:
            table.column(column.name, column.span)
    warn(unseen_categories(old.encoding, table))
    warn(far_values(ranges_of(old.encoding, old.columns), table))
    grown = replace(
        kb,
        sorts={**kb.sorts, sort.name: sort},
        domains={**kb.domains, sort.name: Domain(sort.name, sort.name, range(len(sort)))},
    )
    interpretation = trained.successor(grown, trained.settings, trained.held_out)
    statuses, rows = Statuses(interpretation), range(len(old), len(sort))
    ids = torch.tensor(rows, device=interpretation.population.device)
    predictions = [Prediction(name, {}) for name in table.titles()]
    for name, symbol in kb.symbols.items():
        if symbol.fixed or [s.name for s in kb.argument_sorts(name)] != [sort.name]:
            continue
        chances = measures.chances(interpretation, name, [(row,) for row in rows]).tolist()
        coverages = statuses.coverage(name, [ids]).tolist()
        for prediction, row, coverage in zip(predictions, chances, coverages, strict=True):
            truth = max(row) if symbol.values else row[1]
            value = symbol.values[row.index(truth)] if symbol.values else None
            status = status_of(max(truth, 0.5) if symbol.values else truth, [coverage])
            prediction.predicates[name] = Estimate(truth, status, value)
    if not predictions[0].predicates:
        raise InputError(f"no learned predicate has '{sort.name}' as its only argument")
    return predictions


def _without_split(table: Table) -> Table:
    return replace(table, header=tuple("" if key(t) == "split" else t for t in table.header))


def _sort_for(kb: KnowledgeBase, table: Table, name: str | None) -> Sort:
    wanted = "images" if table.lists_images else "features"
    sorts = {sort.name: sort for sort in kb.sorts.values() if getattr(sort, wanted)}
    if not sorts:
        hint = "'teach' it about new individuals instead"
        if any(sort.is_observed for sort in kb.sorts.values()):
            hint = "give it a CSV file" if table.lists_images else "give it a folder of images"
        raise InputError(f"this run has no domain with {wanted} to score these by", None, hint)
    if name is not None:
        if name not in sorts:
            raise InputError(f"'{name}' is no domain with {wanted}", None, suggest(name, sorts))
        return sorts[name]
    lacking = {n: sum(table.find(f) is None for f in sort.features) for n, sort in sorts.items()}
    if len(fitting := [n for n, count in lacking.items() if not count]) > 1:
        raise InputError(f"these rows could be of {listing(fitting)}", None, "say which: --domain")
    return sorts[min(lacking, key=lambda n: lacking[n] / max(1, len(sorts[n].features)))]
