"""A run as a probabilistic program, in which each learned atom has its network's probability."""

from __future__ import annotations

from dataclasses import replace

from contreason.knowledge.shapes import is_ground, is_smooth
from contreason.language import syntax as ast
from contreason.language.printer import show_statement
from contreason.logic.defaults.closure import Asked
from contreason.logic.theory import Theory
from contreason.rules.interpretation import Interpretation
from contreason.semantics.exact.derived import Weights

_LEAST = 1e-30


class Believed(Theory):
    """It has the definitions and the evidence. The rules are in the networks' beliefs already."""

    def __init__(self, trained: Interpretation) -> None:
        super().__init__(trained.source, (), trained.settings.limits)
        self._trained, self._known = trained, 0
        self.observe(trained.source.evidence)

    def weigh_concepts(self) -> None:
        keys, start = self.graph.keys, self._known
        fresh = [v for v in range(start, len(keys)) if not isinstance(keys[v], Asked)]
        weights, self._known = Weights(self.grounder, fresh), len(keys)
        with self._trained.networks.measuring():
            table = weights.table(self._trained.measuring_frame()).double().exp().clamp(min=_LEAST)
        self.chances |= {
            v: tuple(table[r.start : r.stop].tolist()) for v, r in weights.rows.items()
        }


def needs_program(trained: Interpretation, formula: ast.Formula) -> bool:
    """Whether it is conditioned on evidence, or has atoms whose derivations may overlap."""
    kb = trained.source
    is_derived = any(kb.symbols[atom.symbol].is_defined for atom in kb.learned_atoms(formula))
    return not is_smooth(formula) and (bool(kb.evidence) or (is_derived and is_ground(formula)))


def learned_chances(trained: Interpretation) -> dict[str, str]:
    """Each definition that has a `?::`, with the learned values in it."""
    chances, found = trained.networks.chances, {}
    for name, definition in chances.definitions.items():
        values = chances(name).detach().exp().tolist()[:-1]
        fitted = tuple(ast.Value(float(f"{value:.4g}")) for value in values)
        found[name] = show_statement(replace(definition, chances=fitted))
    return found
