"""What the closure concludes, held against the networks: what to remember, and what to learn."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from contreason.knowledge.shapes import is_fact, is_ground, named_individuals
from contreason.language import syntax as ast
from contreason.logic.consequences import Conclusion, Consequences
from contreason.models.memory import Memory
from contreason.rules.asking import measures
from contreason.rules.deciding.statuses import DISBELIEVED
from contreason.rules.interpretation import Interpretation
from contreason.rules.learning.objective import RuleObjective
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.rules.learning.targets import grouped
from contreason.rules.teaching.reach import Reach

_AS_GOOD_AS_KNOWN = 0.05


class Settled(NamedTuple):
    """The atoms of one symbol that the rules settle: a row for each in both."""

    arguments: Tensor
    targets: Tensor

    def errors(self, interpretation: Interpretation, symbol: str) -> Tensor:
        chances = measures.chances(interpretation, symbol, self.arguments.tolist())
        return (chances - self.targets).abs().amax(1)

    def part(self, chosen: Tensor) -> Settled:
        return Settled(self.arguments[chosen], self.targets[chosen])


def settled_atoms(interpretation: Interpretation, symbols: Collection[str]) -> dict[str, Settled]:
    """By the closure; or, where training does without one, by the taught facts alone."""
    kb, training = interpretation.source, interpretation.training

    def reads(rule: ast.Statement) -> bool:
        return any(atom.symbol in symbols for atom in kb.learned_atoms(rule.formula))

    found: list[Conclusion] = []
    if names := [r.name for group in training.reasoned if any(map(reads, group)) for r in group]:
        found = RuleObjective(interpretation, names, Rehearsal([])).conclusions
    elif facts := [
        r for r in _taught(interpretation) if is_fact(kb, r) and is_ground(r.formula) and reads(r)
    ]:
        found = list(Consequences(kb, facts, interpretation.settings.limits).conclusions())
    by_symbol = grouped(c for c in found if c.symbol in symbols and c.basis != "believed")
    return {
        symbol: Settled(
            torch.tensor([a for c in some for a in c.arguments], dtype=torch.long),
            torch.tensor([c.target for c in some for _ in c.arguments]),
        )
        for symbol, some in by_symbol.items()
    }


def remember(
    interpretation: Interpretation, symbols: Collection[str], settled: dict[str, Settled]
) -> None:
    """What follows about individuals that lessons name, wherever the networks say otherwise."""
    networks = interpretation.networks
    for symbol in symbols:
        networks.memories.pop(symbol, None)
    interpretation.row_model.forget()
    memories = {}
    for symbol, atoms in settled.items():
        named = atoms.part(_are_named(interpretation, symbol, atoms))
        if (missed := named.errors(interpretation, symbol) > _AS_GOOD_AS_KNOWN).any():
            memories[symbol] = Memory(*named.part(missed))
    networks.memories |= memories
    interpretation.row_model.forget()


def unlearned(
    earlier: Interpretation, later: Interpretation, reach: Reach, settled: dict[str, Settled]
) -> Iterator[str]:
    """The symbols of which the lesson has changed a conclusion that is not believed yet."""
    missed = {}
    for symbol, atoms in settled.items():
        touched = atoms.part(
            reach.atoms(symbol, list(atoms.arguments.T)).expand(len(atoms.targets))
        )
        if (wrong := touched.errors(later, symbol) > DISBELIEVED).any():
            missed[symbol] = touched.part(wrong)
    # A label that the network never fitted is no news.
    before = settled_atoms(earlier, missed) if missed else {}
    for symbol, atoms in missed.items():
        if symbol not in before or not _as_set(atoms) <= _as_set(before[symbol]):
            yield symbol


def _taught(interpretation: Interpretation) -> list[ast.Statement]:
    return [r for r in interpretation.source.trainable if r.name in interpretation.source.taught]


def _are_named(interpretation: Interpretation, symbol: str, atoms: Settled) -> Tensor:
    named = [c for rule in _taught(interpretation) for c in named_individuals(rule.formula)]
    sorts = interpretation.kb.argument_sorts(symbol)
    found = torch.full((len(atoms.targets),), not sorts)
    for sort, ids in zip(sorts, atoms.arguments.T, strict=True):
        found |= torch.isin(ids, ids.new_tensor([c.index for c in named if c.sort == sort.name]))
    return found


def _as_set(atoms: Settled) -> set[tuple[float, ...]]:
    return set(map(tuple, torch.cat([atoms.arguments.double(), atoms.targets], 1).tolist()))
