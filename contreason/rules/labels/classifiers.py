"""The symbols that have labels: their classifiers, and the weights of the defaults about them.

logit(value) = classifier(features) + Σ weight of each undefeated default that is for that value
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase, Symbol
from contreason.knowledge.row_rules import supervised_symbols
from contreason.knowledge.sorts import Sort
from contreason.knowledge.split import HeldOut
from contreason.language.printer import show
from contreason.logic.rows.defaults import defaults_about, premises_of, votes
from contreason.logic.rows.evidence import Rows
from contreason.models.classifier import MEMBERS, Classifier
from contreason.models.networks import MAX_WEIGHTS, Networks, section
from contreason.rules.deciding.decisions import Decider
from contreason.settings.training import Settings
from contreason.tables.labels import UNKNOWN, Positions

PRIOR_WEIGHT = 2.0
"""Of a default, before any label is seen: odds of about 7 to 1. Its prior's deviation is 1."""

Premises = dict[str, dict[str, Positions]]
"""For each symbol, the values that its defaults were given for other symbols."""


class Head(NamedTuple):
    """Symbols that were declared together share a classifier. `columns` are their outputs."""

    key: str
    sort: str
    columns: dict[str, slice]
    predicates: frozenset[str]
    classifier: Classifier
    rows: np.ndarray
    """The training rows that have a label for any of them."""
    folds: np.ndarray
    """For each of those, the member that validates on it: `MEMBERS` for all, and −1 for none."""
    is_function: bool = False
    """Whether its outputs are one function's values, standardised."""

    def split(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return outputs.split_with_sizes([at.stop - at.start for at in self.columns.values()], -1)

    def per_symbol(self, outputs: Tensor) -> dict[str, Tensor]:
        """A logit for each value. A predicate has one output, which is that of true."""
        return {
            name: functional.pad(part, (1, 0)) if name in self.predicates else part
            for name, part in zip(self.columns, self.split(outputs), strict=True)
        }


class Classifiers(nn.Module):
    """`stored` is a `state()` to go on from. `deciders` has the row rules of each sort."""

    def __init__(
        self,
        kb: KnowledgeBase,
        settings: Settings,
        held_out: HeldOut,
        networks: Networks,
        deciders: Callable[[str], Decider],
        stored: Mapping[str, Tensor],
    ) -> None:
        super().__init__()
        self.kb, self._settings, self._rows = kb, settings, networks.rows
        self.symbols = [name for name in supervised_symbols(kb) if name in networks.absent]
        groups: dict[tuple[object, ...], list[Symbol]] = {}
        for symbol in map(kb.symbols.__getitem__, self.symbols):
            sort = kb.argument_sorts(symbol.name)[0].name
            alone = symbol.width and symbol.name
            groups.setdefault((sort, symbol.layer, symbol.hidden, alone), []).append(symbol)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.heads = [self._head(g, held_out, stored) for g in groups.values()]
        self._weights: dict[str, nn.Parameter] = {}
        self.parts = nn.ModuleList(head.classifier for head in self.heads)
        self.weights = nn.ParameterList()
        for head in self.heads:
            self.add_defaults(deciders(head.sort), stored)

    def add_defaults(self, decider: Decider, stored: Mapping[str, Tensor] | None = None) -> None:
        """Gives a weight to each of its defaults about these symbols that has none yet."""
        heads = self.heads if self._settings.defaults != "plain" else ()
        for key in (k for h in heads for name in h.columns for k in _weight_keys(name, decider)):
            if key not in self._weights:
                weight = float((stored or {}).get(key, PRIOR_WEIGHT))
                self._weights[key] = nn.Parameter(torch.tensor(weight))
                self.weights.append(self._weights[key])

    def state(self) -> dict[str, Tensor]:
        state = {
            f"classifier/{head.key}//{name}": tensor
            for head in self.heads
            for name, tensor in head.classifier.state_dict().items()
        }
        for head in self.heads:
            state[f"folds/{head.key}//rows"] = torch.from_numpy(np.stack([head.rows, head.folds]))
        return {
            k: tensor.detach().cpu().clone().contiguous()
            for k, tensor in (state | self._weights).items()
        }

    def weights_lacking_in(self, earlier: Classifiers) -> list[nn.Parameter]:
        """Those of the defaults that are new."""
        return [weight for key, weight in self._weights.items() if key not in earlier._weights]

    def default_weights(self, symbol: str, decider: Decider) -> list[nn.Parameter]:
        """In the order of `defaults_about` the symbol."""
        return (
            [self._weights[key] for key in _weight_keys(symbol, decider)] if self._weights else []
        )

    def weights_about(self, head: Head, decider: Decider) -> set[nn.Parameter]:
        return {w for name in head.columns for w in self.default_weights(name, decider)}

    def premises(self, symbol: str, decider: Decider) -> list[str]:
        """The labelled symbols that the defaults about this one read."""
        return premises_of(decider.theory_of[symbol], symbol, self.symbols)

    def with_defaults(
        self, logits: dict[str, Tensor], rows: Rows, decider: Decider
    ) -> tuple[dict[str, Tensor], Premises]:
        """The logits with the defaults' weights added, and the premises taken for each symbol."""
        logits, taken = dict(logits), {}
        own = {name: self.default_weights(name, decider) for name in logits}
        waiting = {name: self.premises(name, decider) for name in logits if own[name]}
        while waiting:
            # Premises come first, as far as they do not read each other.
            name = min(waiting, key=lambda symbol: len(waiting.keys() & waiting[symbol]))
            taken[name] = {p: logits[p].argmax(1).cpu().numpy() for p in waiting.pop(name)}
            rules, weights = decider.theory_of[name], torch.stack([*own[name]])
            kinds, table = votes(rules, name, rules.patterns(rows), taken[name])
            logits[name] = logits[name] + (weights @ torch.tensor(table).to(weights))[kinds]
        return logits, taken

    def logits(self, sort: str, features: Tensor) -> dict[str, Tensor]:
        """The classifiers' own, for each predicate and concept of the sort: (rows, values)."""
        heads = (head for head in self.heads if head.sort == sort and not head.is_function)
        return {n: v for h in heads for n, v in h.per_symbol(h.classifier.logits(features)).items()}

    def outputs(self, function: str, features: Tensor) -> Tensor:
        """A function's values, standardised: (rows, width)."""
        return next(head for head in self.heads if head.key == function).classifier.logits(features)

    def renew(self, key: str) -> None:
        """Gives a head new weights, and bins that suit its rows as they are now."""
        place = [head.key for head in self.heads].index(key)
        head = self.heads[place]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._settings.seed)
            fresh = self._new(head.columns, head.rows)
        self.parts[place] = fresh.to(head.classifier.bias.device)
        self.heads[place] = head._replace(classifier=fresh)

    def _head(self, symbols: list[Symbol], held_out: HeldOut, stored: Mapping[str, Tensor]) -> Head:
        first, sort = symbols[0], self.kb.argument_sorts(symbols[0].name)[0]
        ends = [0, *accumulate(s.size if s.values else s.width or 1 for s in symbols)]
        columns = {s.name: slice(*ends[n : n + 2]) for n, s in enumerate(symbols)}
        predicates = frozenset(symbol.name for symbol in symbols if symbol.kind == "predicate")
        is_labelled = (np.array([symbol.labels for symbol in symbols]) != UNKNOWN).any(0)
        is_labelled[list(held_out[sort.name])] = False
        rows, saved = np.flatnonzero(is_labelled), section(stored, "classifier", first.name)
        classifier = Classifier(saved) if saved else self._new(columns, rows)
        folds = _folds(
            np.asarray(first.labels), sort, rows, stored.get(f"folds/{first.name}//rows")
        )
        return Head(
            first.name, sort.name, columns, predicates, classifier, rows, folds, bool(first.width)
        )

    def _new(self, columns: Mapping[str, slice], rows: np.ndarray) -> Classifier:
        first, outputs = self.kb.symbols[next(iter(columns))], max(c.stop for c in columns.values())
        if not len(rows):
            raise InputError(f"every row with a label for '{first.name}' is held out", first.span)
        hidden = self._settings.hidden if first.hidden is None else first.hidden
        if first.hidden is None and hidden == Settings().hidden:
            hidden = (64, 64) if outputs <= 32 else (256, 256)
        sort = self.kb.argument_sorts(first.name)[0].name
        features = self._rows(sort, torch.from_numpy(rows)).cpu()
        if MEMBERS * max((*hidden, 1)) * sum((features.shape[1], *hidden, outputs)) > MAX_WEIGHTS:
            message = f"the network of '{first.name}' has more than {MAX_WEIGHTS:,} weights"
            raise InputError(message, first.span, "make 'hidden' smaller")
        return Classifier.new(features, outputs, hidden, len(columns))


def _folds(labels: np.ndarray, sort: Sort, rows: np.ndarray, earlier: Tensor | None) -> np.ndarray:
    """The rows of each class take turns. A row keeps its `earlier` member, which never saw it."""
    if any(stated := [sort.splits[row] == "validation" for row in rows]) and not all(stated):
        return np.where(stated, MEMBERS, -1)
    folds = np.empty(len(sort), np.int64)
    for value in np.unique(labels[rows]):
        alike = rows[labels[rows] == value]
        folds[alike] = (np.arange(len(alike)) + value) % MEMBERS
    if earlier is not None:
        folds[earlier[0].numpy()] = earlier[1].numpy()
    return np.take(folds, rows)


def _weight_keys(symbol: str, decider: Decider) -> Iterator[str]:
    """A default that is stated anew in other words starts from the prior again."""
    if rules := decider.theory_of.get(symbol):
        for written in map(rules.written, defaults_about(rules, symbol)):
            yield f"default/{symbol}//{written.statement.name}: {show(written.shape.body)}"
