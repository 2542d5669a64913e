"""One stage's rules as a circuit from its inputs' concepts to its labels, which lists neither."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from contreason.concepts.perception import Perception
from contreason.knowledge.base import KnowledgeBase
from contreason.logic.limits import Limits
from contreason.semantics.exact.circuit import Circuit


class LabelCircuit:
    """Logits have the shape (examples, inputs, values of all concepts).

    A label is the number of a combination of label values, and may pass 2⁶⁴.
    """

    def __init__(self, perception: Perception, kb: KnowledgeBase, limits: Limits) -> None:
        self._perception, self._kb = perception, kb
        self.circuit = Circuit(kb, limits=limits)

    def by_symbol(self, logits: Tensor) -> dict[str, Tensor]:
        return logits_by_symbol(self._perception, self._kb, logits)

    def log_likelihood(
        self, logits: Tensor, labels: Sequence[int], formula: str | None = None
    ) -> Tensor:
        positions = [self._perception.label_values(self._kb, label) for label in labels]
        values = {
            symbol.name: [symbol.choices[row[symbol.name]] for row in positions]
            for symbol in self._perception.labels(self._kb)
        }
        return self.circuit.log_probability(self.by_symbol(logits), values, formula=formula)

    def likeliest(self, logits: Tensor) -> list[int]:
        """As `Circuit.predict` finds them."""
        labels = [0] * len(logits)
        for name, found in self.circuit.predict(self.by_symbol(logits)).items():
            symbol = self._kb.symbols[name]
            values = found.tolist() if isinstance(found, Tensor) else found
            positions = map(symbol.choices.index, values) if symbol.numeric else values
            labels = [n * symbol.size + at for n, at in zip(labels, positions, strict=True)]
        return labels


label_circuit = lru_cache(maxsize=32)(LabelCircuit)


def logits_by_symbol(
    perception: Perception, kb: KnowledgeBase, logits: Tensor
) -> dict[str, Tensor]:
    """Those of the inputs and concepts that this knowledge has. A predicate gets one, not two."""
    logits = logits[:, : len(kb.inputs)]
    known = ((n, logits[..., at]) for n, at in perception.columns.items() if n in kb.symbols)
    return {n: s if kb.symbols[n].values else s[..., 1] - s[..., 0] for n, s in known}
