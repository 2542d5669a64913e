"""A `.fol` file as a layer for the user's own network."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from math import inf, prod
from operator import mul
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from contreason.arguments import check_arguments
from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.knowledge.loading.questions import read_formula
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.limits import Limits
from contreason.logic.predictor import MAX_LISTED_LABELS, Part, Predictor
from contreason.semantics.exact.chains import IMPOSSIBLE, Chain, chain_of
from contreason.semantics.exact.circuit_inputs import Labels, Logits, Rows
from contreason.semantics.exact.decoding import decoder_of


class Circuit(nn.Module):
    """Exact, differentiable probabilities from the logits of a file's concepts and predicates.

    P(labels | logits) = Σ P(c) · (the share of c's models with these labels) / Σ P(c), over the
    assignments c of the inputs that have a model. Results are on the device of the logits.

    Args:
        knowledge: A knowledge base, a `.fol` file, or the name of a bundled one.
        inputs: The symbols that take logits; by default all. Other predicates are summed over.
        limits: The budgets for grounding and compiling; by default `Limits()`.
    """

    def __init__(
        self,
        knowledge: KnowledgeBase | str | Path,
        *,
        inputs: Collection[str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        check_arguments(Circuit.__init__, locals())
        super().__init__()
        self._predictor = Predictor(as_knowledge(knowledge), inputs, limits or Limits())
        self._rows = Rows(self._predictor)
        self._parts = parts = self._predictor.parts()
        self._whole = _Product(parts, self._rows)
        self._partial = _Product([part for part in parts if not part.total], self._rows)
        self._formulas: dict[str, _Product] = {}
        self._listing: list[tuple[Part, _Product]] | None = None

    @property
    def inputs(self) -> dict[str, tuple[int, ...]]:
        """For each symbol: the size of each argument's domain, then a concept's values."""
        return dict(self._rows.shapes)

    @property
    def labels(self) -> dict[str, Sequence[int | str]]:
        """The values of each label."""
        symbols = self._predictor.kb.symbols
        return {name: symbols[name].values or (False, True) for name in self._predictor.digits}

    def log_probability(
        self, logits: Logits, labels: Labels | None = None, *, formula: str | None = None
    ) -> Tensor:
        """Of the labels and the formula under the rules, with the shape `(batch,)`.

        With neither, it is the log-probability that the inputs satisfy the rules.

        Args:
            logits: For each symbol a tensor `(batch, *self.inputs[symbol])`, or one for each atom,
                such as `"digit(a)"`. A lone symbol's tensor may be given bare.
            labels: For each label its values, `(batch,)`. A lone label's may be given bare.
            formula: Any formula over the file's symbols.
        """
        check_arguments(Circuit.log_probability, locals())
        product = self._whole if formula is None else self._with_formula(formula)
        inputs = self._rows.inputs(logits)
        result = product.total(self._rows.table(inputs, labels))
        result = torch.threshold(result, IMPOSSIBLE / 2, -inf)
        if (labels is not None or formula is not None) and self._partial.groups:
            result = result - self._partial.total(self._rows.table(inputs, None))
        return result

    def loss(
        self, logits: Logits, labels: Labels | None = None, *, formula: str | None = None
    ) -> Tensor:
        """The mean of −`log_probability`: DeepProbLog's loss, or with no labels semantic loss.

        Args:
            logits: As for `log_probability`.
            labels: Each label's values. One that is left out is summed over.
            formula: Any formula that is to hold too.
        """
        check_arguments(Circuit.loss, locals())
        return -self.log_probability(logits, labels, formula=formula).mean()

    def forward(self, logits: Logits) -> Tensor:
        """The log-probability of each label value: a dimension for the batch and for each label.

        Args:
            logits: As for `log_probability`.
        """
        listed, graph = self._listed(), self._predictor.graph
        variables = [v for some in self._predictor.label_variables.values() for v in reversed(some)]
        table = self._rows.table(self._rows.inputs(logits), None)
        batch = table.shape[1]
        joint = table.new_zeros(*[1] * len(variables), batch)
        for part, product in listed:
            outputs = part.layout.variables[-part.outputs :]
            shape = [graph.sizes[variable] if variable in outputs else 1 for variable in variables]
            joint = joint + product.each(table)[0].view(*shape, batch)
        digits = self._predictor.digits
        joint = joint.reshape(*(prod(d.size for d in label) for label in digits.values()), batch)
        sizes = [len(values) for values in self.labels.values()]
        flat = joint[tuple(map(slice, sizes))].reshape(prod(sizes), batch).T
        flat = flat.log_softmax(1).masked_fill(flat < IMPOSSIBLE / 2, -inf)
        return flat.reshape(batch, *sizes)

    def predict(self, logits: Logits) -> dict[str, Any]:
        """The most probable labels, jointly, each `(batch,)`. A named value is its position.

        Past 10,000 combinations, they are the labels of the most probable inputs that have any.
        A label whose values pass 2⁶³ comes as a list, and every other as a tensor.

        Args:
            logits: As for `log_probability`.
        """
        with torch.no_grad():
            if self._label_count > MAX_LISTED_LABELS:
                return self._decoded(self._rows.table(self._rows.inputs(logits), None))
            joint = self(logits)
        best, chosen = joint.flatten(1).argmax(1), {}
        for name, values in reversed(self.labels.items()):
            positions, best = best % len(values), best // len(values)
            is_number = self._predictor.kb.symbols[name].numeric
            chosen[name] = positions.new_tensor(values)[positions] if is_number else positions
        return dict(reversed(chosen.items()))

    @property
    def _label_count(self) -> int:
        return prod(self._predictor.kb.symbols[name].size for name in self.labels)

    def _decoded(self, table: Tensor) -> dict[str, Any]:
        predictor, values = self._predictor, dict[int, list[int]]()
        for variables, diagram, _ in (part.layout for part in self._parts if part.layout.variables):
            weights = table[[row for variable in variables for row in self._rows.of(variable)]]
            path = decoder_of(diagram).likeliest(weights.clamp(min=IMPOSSIBLE))
            values |= zip(variables, path.tolist(), strict=True)
        chosen: dict[str, Any] = {}
        for name, variables in predictor.label_variables.items():
            symbol, places = predictor.kb.symbols[name], [d.place for d in predictor.digits[name]]
            spelt = zip(*(values[variable] for variable in variables), strict=True)
            found: list[Any] = [sum(map(mul, places, digits)) for digits in spelt]
            found = [symbol.choices[at] for at in found] if symbol.numeric else found
            chosen[name] = found if symbol.is_huge else table.new_tensor(found, dtype=torch.long)
        return chosen

    def _with_formula(self, text: str) -> _Product:
        if text not in self._formulas:
            asked, definition = self._predictor.indicator(read_formula(self._predictor.kb, text))
            self._formulas[text] = _Product(self._predictor.parts([definition]), self._rows, asked)
        return self._formulas[text]

    def _listed(self) -> list[tuple[Part, _Product]]:
        if self._listing is None:
            count = self._label_count
            if not self.labels or count > MAX_LISTED_LABELS:
                many = f"its labels have {count:,} values, past the limit of {MAX_LISTED_LABELS:,}"
                reason = many if self.labels else "no label"
                hint = "use log_probability or loss" + ", or predict" * bool(self.labels)
                raise InputError(f"this file has no distribution to list: {reason}", None, hint)
            parts = self._predictor.parts(listing_labels=True)
            self._listing = [(part, _Product([part], self._rows)) for part in parts if part.outputs]
        return self._listing


class _Product:
    """Independent parts. Those with the same diagram are evaluated as one batch."""

    def __init__(self, parts: Iterable[Part], rows: Rows, true: int | None = None) -> None:
        self.groups: dict[tuple[Diagram, int, int], list[list[int]]] = {}
        self._placed: dict[torch.device, list[tuple[Chain, Tensor, int]]] = {}
        for (variables, diagram, frontier), outputs, _ in parts:
            places = []
            for variable in variables:
                places += rows.constant([IMPOSSIBLE, 0]) if variable == true else rows.of(variable)
            self.groups.setdefault((diagram, frontier, outputs), []).append(places)

    def each(self, table: Tensor) -> list[Tensor]:
        """For each group, its chain's result, summed over its parts."""
        if table.device not in self._placed:
            with torch.inference_mode(False):
                self._placed[table.device] = list(self._on(table.device))
        results = []
        for chain, rows, parts in self._placed[table.device]:
            if parts == 1:
                results.append(chain(table, rows))
            else:
                weights = table.index_select(0, rows).view(len(rows) // parts, -1)
                results.append(torch.unflatten(chain(weights), 1, (parts, table.shape[1])).sum(1))
        return results

    def total(self, table: Tensor) -> Tensor:
        return reduce(torch.add, self.each(table) or [table[:1] * 0]).view(-1)

    def _on(self, device: torch.device) -> Iterator[tuple[Chain, Tensor, int]]:
        for key, parts in self.groups.items():
            chain, rows = (
                chain_of(*key, device),
                torch.tensor(parts, dtype=torch.long, device=device).T.flatten(),
            )
            yield chain, rows, len(parts)
