"""The chances that a file leaves to be learned, as parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError
from contreason.language import syntax as ast
from contreason.language.printer import show_statement

_PACE = 5.0
"""One parameter has to keep up with whole networks, at their learning rate."""


class Chances(nn.Module):
    """The learned heads of a choice, and none of its heads, share what the stated ones leave."""

    def __init__(self, definitions: Iterable[ast.Definition], stored: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.definitions = {d.name: d for d in definitions if _learned(d)}
        self._weights: dict[str, nn.Parameter] = {}
        for name, definition in self.definitions.items():
            start = torch.tensor([1 - sum(_values(definition)), *_values(definition)])
            start = start[[0, *(1 + head for head in _learned(definition))]].clamp(min=1e-6).log()
            self._weights[name] = nn.Parameter(stored.get(_key(definition), start / _PACE).clone())
        self.parts = nn.ParameterList(self._weights.values())

    def forward(self, name: str) -> Tensor:
        """The logarithm of each head's chance, and last of the chance that none holds."""
        definition, weights = self.definitions[name], self._weights[name]
        values, heads = _values(definition), _learned(definition)
        left = 1 - sum(value for head, value in enumerate(values) if head not in heads)
        shares = (_PACE * weights).log_softmax(0) + weights.new_tensor(max(left, 1e-30)).log()
        logs = weights.new_tensor([*values, 1]).clamp(min=1e-30).log()
        return logs.index_copy(0, torch.tensor([len(values), *heads], device=logs.device), shares)

    def of(self, predicate: str) -> list[nn.Parameter]:
        heads = ((name, d.heads) for name, d in self.definitions.items())
        return [self._weights[n] for n, some in heads if any(h.symbol == predicate for h in some)]

    def state(self) -> dict[str, Tensor]:
        return {_key(self.definitions[name]): weights for name, weights in self._weights.items()}


def _learned(definition: ast.Definition) -> list[int]:
    return [
        n for n, chance in enumerate(definition.chances) if isinstance(chance, ast.LearnedChance)
    ]


def _values(definition: ast.Definition) -> list[float]:
    for chance in (chance for chance in definition.chances if not isinstance(chance, ast.Value)):
        raise InputError("beside a learned chance, the others must be numbers", chance.span)
    return [float(chance.value) for chance in definition.chances]  # type: ignore[union-attr]


def _key(definition: ast.Definition) -> str:
    """A definition that is stated anew in other words starts again."""
    return f"chance/{definition.name}//{show_statement(definition)}"
