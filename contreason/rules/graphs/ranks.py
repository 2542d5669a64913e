"""How high a run ranks held-out triples: filtered reciprocal ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from contreason.diagnostics import InputError, listing, suggest, warn, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.relations import Ids, Relation
from contreason.logic.graphs.triples import code_of
from contreason.rules.interpretation import TRAINING_CELLS, Interpretation
from contreason.tables.files.triples import RELATION, doubts_about
from contreason.tables.table import Table

_CERTAIN = 1e6


@dataclass(frozen=True)
class Ranks:
    """Of the heads and the tails of some `triples`, each among all the entities of its graph.

    Candidates that make another known triple are left out; `known` counts those triples. Tied
    candidates share the mean of their ranks. The `unknown` triples have a name that the run lacks,
    and count as misses.
    """

    triples: int
    mrr: float
    hits_at_1: float
    hits_at_3: float
    hits_at_10: float
    known: int
    unknown: int


def rank_triples(
    trained: Interpretation, triples: Table, known: Sequence[Table], domain: str | None
) -> dict[str, Ranks]:
    """The ranks of `triples`, filtered by these, by the `known` ones and by the run's facts."""
    kb = trained.source
    sort = _graph_for(kb, triples, domain)
    names, asked = kb.graphs[sort], _numbered(kb, sort, triples)
    is_unknown = (asked < 0).any(1)
    if is_unknown.any():
        _tell_of_unknown(kb, sort, triples, asked)
    further = np.concatenate([asked, *(_numbered(kb, sort, table) for table in known)])
    further = further[(further >= 0).all(1)]
    ranks = [np.full(2 * len(np.unique(_codes(triples)[is_unknown], axis=0)), np.inf)]
    asked, seen, count = np.unique(asked[~is_unknown], axis=0), 0, 0
    for number, name in enumerate(names):
        stated, own = trained.chaining.stated[name], asked[asked[:, RELATION] == number][:, ::2]
        pairs = np.stack([stated.heads, stated.tails], 1)
        pairs = np.unique(
            np.vstack([pairs, further[further[:, RELATION] == number][:, ::2]]), axis=0
        )
        seen, count = seen + int(stated.weight_of(code_of(*own.T)).sum()), count + len(pairs)
        ranks += (some for place in (0, 1) for some in _ranks(trained, name, own, pairs, place))
    notes = list(doubts_about(triples, is_whole=False))
    if seen:
        message = (
            f"the run was trained on {seen:,} of the {len(asked):,} triples of '{triples.file}'"
        )
        notes.append(warning(message, None, "these figures flatter it"))
    warn(notes)
    every = np.concatenate(ranks)
    one, three, ten = (float((every <= most).mean()) for most in (1, 3, 10))
    mrr, unknown = float((1 / every).mean()), len(ranks[0]) // 2
    return {sort: Ranks(len(every) // 2, mrr, one, three, ten, count, unknown)}


def _ranks(
    trained: Interpretation, name: str, asked: Ids, known: Ids, place: int
) -> Iterator[NDArray[np.float64]]:
    """Of the entity in this `place` of each asked pair, given the other."""
    networks, sort = trained.networks, trained.kb.argument_sorts(name)[0]
    answers = Relation({"given": known[:, 1 - place], "answer": known[:, place]}, len(sort))
    size = max(1, TRAINING_CELLS // len(sort))
    for batch in (asked[start : start + size] for start in range(0, len(asked), size)):
        cases = {"given": batch[:, 1 - place], "case": np.arange(len(batch))}
        with networks.measuring():
            everyone = networks.rows(sort.name, slice(None))
            rows = [everyone, everyone[torch.as_tensor(cases["given"], device=everyone.device)]]
            step = -1 if place else 1
            shapes = [(1, len(sort)), (len(batch), 1)]
            scores = networks.logits(name, rows[::step], shapes[::step]).cpu().double().numpy()
        # As for `ask`, an entailed triple is certain. Among those, the network still decides.
        codes = code_of(*[np.arange(len(sort)), cases["given"][:, None]][::step])
        false, true = trained.chaining.entailed[name]
        scores += _CERTAIN * (true.weight_of(codes) - false.weight_of(codes))
        own = scores[cases["case"], batch[:, place]][:, None]
        matches = answers.matches(cases)
        left_out = matches.extend(cases, np.arange(matches.total))
        scores[left_out["case"], left_out["answer"]] = np.nan
        yield 1 + (scores > own).sum(1) + (scores == own).sum(1) / 2


def _graph_for(kb: KnowledgeBase, triples: Table, domain: str | None) -> str:
    if domain is not None and domain not in kb.graphs:
        raise InputError(f"'{domain}' is no graph", None, suggest(domain, kb.graphs))
    used = set(triples.columns[RELATION].texts)
    fitting = [sort for sort, names in kb.graphs.items() if used.intersection(names)]
    if domain is None and len(fitting) > 1:
        raise InputError(f"these triples are of {listing(fitting)}", None, "say which: --domain")
    return domain or [*fitting, *kb.graphs][0]


def _codes(triples: Table) -> Ids:
    return np.stack([cells.codes for cells in triples.columns[:3]], 1)


def _numbered(kb: KnowledgeBase, sort: str, triples: Table) -> Ids:
    """A row for each triple, with −1 for a name that the graph lacks."""
    entities = {name: row for row, name in enumerate(kb.sorts[sort].individuals)}
    relations = {name: number for number, name in enumerate(kb.graphs[sort])}
    columns = zip(triples.columns[:3], (entities, relations, entities), strict=True)
    found = [
        np.array([known.get(n, -1) for n in texts])[codes] for (texts, codes), known in columns
    ]
    return np.stack(found, 1).astype(np.int64)


def _tell_of_unknown(kb: KnowledgeBase, sort: str, triples: Table, asked: Ids) -> None:
    row, column = np.argwhere(asked < 0)[0].tolist()
    name, is_relation = triples.row(row)[column], column == RELATION
    message = f"'{sort}' has no {'relation' if is_relation else 'entity'} '{name}'"
    hint = suggest(name, kb.graphs[sort] if is_relation else kb.sorts[sort].individuals)
    if (count := int((asked < 0).any(1).sum())) == len(asked):
        hint = hint or "each line must have a head, a relation and a tail that the run knows"
        raise InputError(message, triples.span(row, column), hint)
    message += f"; triples with such names count as misses: {count:,} of {len(asked):,}"
    warn([warning(message, triples.span(row, column), hint)])
