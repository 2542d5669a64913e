"""The exact probability of defined atoms, from the networks' beliefs, with gradients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.diagnostics import InputError
from contreason.knowledge.base import Individuals, KnowledgeBase
from contreason.knowledge.definitions.program import cases_in
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.shapes import is_smooth
from contreason.knowledge.split import HeldOut
from contreason.language import syntax as ast
from contreason.logic.compilation.diagrams import Diagram
from contreason.logic.compilation.layout import Layout, lay_out
from contreason.logic.defaults.closure import Asked
from contreason.logic.definitions.formulas import Draw
from contreason.logic.grounding.grounder import GroundAtom, Grounder
from contreason.logic.grounding.groups import without_rows
from contreason.logic.grounding.propositions import Constraint
from contreason.logic.limits import BudgetError
from contreason.semantics.exact.chains import chain_of
from contreason.semantics.exact.probability import Exact
from contreason.semantics.grounding.frame import Axis, Frame, Scope
from contreason.settings.training import Shared


class Weights:
    """Lays out the log-probabilities of some variables' values as the rows of one table."""

    def __init__(self, grounder: Grounder, variables: Sequence[int]) -> None:
        graph, self._kb = grounder.propositions, grounder.kb
        groups: dict[tuple[bool, str], list[int]] = {}
        for variable in variables:
            key = graph.keys[variable]
            if not isinstance(key, Draw | GroundAtom):
                hint = "give the comparison a definition of its own, with no chance and no 'exists'"
                raise InputError("a derivation compares learned numbers", None, hint)
            groups.setdefault((isinstance(key, Draw), key[0]), []).append(variable)
        ordered = [variable for some in groups.values() for variable in some]
        ends = accumulate(graph.sizes[variable] for variable in ordered)
        self.rows = {
            v: range(end - graph.sizes[v], end) for v, end in zip(ordered, ends, strict=True)
        }
        self._draws: dict[str, tuple[Tensor, Tensor]] = {}
        self._atoms: dict[str, Tensor] = {}
        self._order = list(groups)
        for (is_draw, name), some in groups.items():
            if is_draw:
                stated = torch.tensor(
                    [p for v in some for p in grounder.chances[v]], dtype=torch.double
                )
                heads = [head for v in some for head in grounder.definitions.outcomes[v]]
                self._draws[name] = stated.log().float(), torch.tensor(heads)
            else:
                self._atoms[name] = torch.tensor([graph.keys[v][1] for v in some], dtype=torch.long)  # type: ignore[index]

    def table(self, frame: Frame) -> Tensor:
        device, chances = frame.population.device, frame.networks.chances
        parts = [torch.zeros(0, device=device)]
        for is_draw, name in self._order:
            if not is_draw:
                parts.append(_log_beliefs(frame, name, self._atoms[name].to(device)).flatten())
                continue
            stated, heads = self._draws[name]
            parts.append(chances(name)[heads] if name in chances.definitions else stated.to(device))
        return torch.cat(parts)


class _Batch(NamedTuple):
    """Atoms with the same diagram are evaluated together. `places` says where each one comes."""

    weights: Weights
    groups: list[tuple[Diagram, Tensor]]
    places: Tensor


class Derived:
    """While the networks train, no derivation passes through a held-out row."""

    def __init__(self, kb: KnowledgeBase, held_out: HeldOut, settings: Shared) -> None:
        self._kb, self._held_out, self._limits = kb, held_out, settings.limits
        self._exact = Exact(settings)
        _refuse_learned_numbers(kb)
        self._grounder, self._layout = cache(self._new_grounder), cache(self._compiled)
        self._batch = lru_cache(64)(self._batched)

    def __call__(self, frame: Frame, symbol: str, axes: Sequence[Axis]) -> Tensor:
        """The log-probabilities of false and of true, in the last dimension."""
        shape = torch.broadcast_shapes(*(axis.shape for axis in axes))  # type: ignore[no-untyped-call]
        if symbol in self._kb.abbreviations:
            named = {f"#{place}": axis for place, axis in enumerate(axes)}
            formula = unfolded(
                ast.Atom(symbol, (*map(ast.Variable, named),)), self._kb.abbreviations
            )
            odds = self._exact.odds(
                formula, (frame, Scope(named, len(shape), frame.sampling.cells))
            )
            return torch.stack([side.expand(shape) for side in odds], -1)
        columns = [axis.ids.expand(shape).flatten().tolist() for axis in axes]
        is_hiding = frame.networks.training and any(self._held_out.values())
        atoms = tuple(zip(*columns, strict=True)) if axes else ((),)
        try:
            batch = self._batch(is_hiding, symbol, atoms)
        except BudgetError as error:
            raise error.in_definition(symbol, self._kb.symbols[symbol].span) from None
        table = batch.weights.table(frame)
        parts = [table.new_zeros(2, 0)]
        for diagram, rows in batch.groups:
            chain = chain_of(diagram, len(diagram.sizes) - 1, 1, table.device)
            parts.append(chain(table[rows] if len(rows) else table.new_zeros(1, rows.shape[1])))
        return torch.cat(parts, 1).T[batch.places].view(*shape, 2)

    def _new_grounder(self, is_hiding: bool) -> Grounder:
        return Grounder(
            without_rows(self._kb, self._held_out) if is_hiding else self._kb, self._limits
        )

    def _compiled(self, is_hiding: bool, formula: int) -> Layout:
        graph = self._grounder(is_hiding).propositions
        asked = graph.variable(Asked(formula))
        definition = Constraint(graph.iff(formula, graph.test(asked, 1)), None)
        return lay_out(graph, [definition], (), self._limits, last=[asked])

    def _batched(self, is_hiding: bool, symbol: str, atoms: tuple[Individuals, ...]) -> _Batch:
        grounder, names = self._grounder(is_hiding), range(len(self._kb.symbols[symbol].domains))
        general, formulas = ast.Atom(symbol, tuple(ast.Variable(str(n)) for n in names)), {}
        for ids in dict.fromkeys(atoms):
            with grounder.apart():
                formulas[ids] = grounder.atom(general, dict(zip(map(str, names), ids, strict=True)))
        groups: dict[Diagram, dict[int, list[int]]] = {}
        for formula in formulas.values():
            variables, diagram, _ = self._layout(is_hiding, formula)
            groups.setdefault(diagram, {})[formula] = variables[:-1]
        read = (v for group in groups.values() for variables in group.values() for v in variables)
        weights = Weights(grounder, list(dict.fromkeys(read)))
        places = {f: place for place, f in enumerate(f for group in groups.values() for f in group)}
        rows = (
            [[row for v in variables for row in weights.rows[v]] for variables in group.values()]
            for group in groups.values()
        )
        return _Batch(
            weights,
            [(d, torch.tensor(r, dtype=torch.long).T) for d, r in zip(groups, rows, strict=True)],
            torch.tensor([places[formulas[ids]] for ids in atoms], dtype=torch.long),
        )


def _refuse_learned_numbers(kb: KnowledgeBase) -> None:
    for name in (n for n, s in kb.symbols.items() if s.is_derived and n not in kb.abbreviations):
        for case in filter(is_smooth, cases_in(kb.program.goals_behind(name))):
            message = (
                f"'{name}' rests on this comparison of learned numbers, but is no abbreviation"
            )
            hint = (
                "a definition with a chance, a fact, recursion or a further variable cannot read "
            )
            raise InputError(
                message, case.span, hint + "it; tie it to a learned predicate by a rule"
            )


def logits_of(frame: Frame, name: str, ids: Tensor) -> Tensor:
    """Of the atoms whose arguments are the rows of `ids`."""
    sorts, scope = frame.kb.argument_sorts(name), Scope({}, 0, len(ids))
    columns = {
        str(place): frame.population.listed(object(), sort.name, ids[:, place].contiguous())
        for place, sort in enumerate(sorts)
    }
    kind = ast.Atom if frame.kb.symbols[name].values is None else ast.Apply
    use = kind(name, tuple(map(ast.Variable, columns)))
    logits = frame.logits(use, frame.bind(scope, columns) if columns else scope)
    return logits if columns else logits.expand(len(ids), *logits.shape)


def _log_beliefs(frame: Frame, name: str, ids: Tensor) -> Tensor:
    logits = logits_of(frame, name, ids)
    if frame.kb.symbols[name].values is None:
        return functional.logsigmoid(torch.stack([-logits, logits], -1))
    return logits.log_softmax(-1)
