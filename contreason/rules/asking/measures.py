"""What the networks believe of atoms, formulas and rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

import torch
from torch import Tensor

from contreason.knowledge.base import Individuals
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.logic.defaults.explanation import case_of
from contreason.logic.limits import BudgetError
from contreason.rules.asking.programs import Believed, needs_program
from contreason.rules.interpretation import TRAINING_CELLS, Interpretation
from contreason.semantics.exact.derived import logits_of
from contreason.semantics.grounding.clauses import Clause
from contreason.semantics.terms.reals import Reals


def tuples_of(interpretation: Interpretation, symbol: str) -> list[Individuals]:
    """The arguments of every ground atom of a symbol, held-out rows too."""
    kb = interpretation.kb
    members = [kb.domains[name].members for name in kb.symbols[symbol].domains]
    if prod(map(len, members)) > interpretation.settings.max_groundings:
        raise BudgetError(interpretation.settings.limits, "groundings", None)
    return list(product(*members))


def chances(
    interpretation: Interpretation, symbol: str, arguments: Sequence[Individuals]
) -> Tensor:
    """For each tuple of arguments, the probability of each value; false before true."""
    sorts, size = interpretation.kb.argument_sorts(symbol), interpretation.kb.symbols[symbol].size
    ids = torch.tensor(arguments, dtype=torch.long).reshape(len(arguments), len(sorts))
    networks, parts = interpretation.networks, [torch.zeros(0, size)]
    with networks.measuring():
        if interpretation.kb.symbols[symbol].is_defined:
            frame = interpretation.measuring_frame()
            logits = logits_of(frame, symbol, ids.to(frame.population.device)).cpu()
            return torch.stack([-logits, logits], -1).sigmoid()
        if (known := networks.tabulated(symbol)) is not None:
            return known[ids[:, 0]].softmax(-1).cpu()
        for batch in ids.split(interpretation.cells(TRAINING_CELLS // 16)) if arguments else ():  # type: ignore[no-untyped-call]
            rows = [networks.rows(s.name, batch[:, i]) for i, s in enumerate(sorts)]
            logits = networks.recalled(symbol, list(batch.T), networks.value_logits(symbol, rows))
            parts.append(logits.softmax(-1).cpu())
    return torch.cat(parts)


def satisfaction(
    interpretation: Interpretation, names: Iterable[str], progress: float = 1.0
) -> tuple[float, dict[str, float]]:
    """That of all the rules, and the truth of each clause."""
    if not (clauses := interpretation.clauses(names)):
        return 1.0, {}
    with interpretation.networks.measuring():
        frame = interpretation.measuring_frame(progress)
        whole = float(interpretation.semantics.satisfaction(clauses, frame))
        scores = interpretation.semantics.scores(clauses, frame)
        return whole, {clause.title: score for clause, score in scores.items()}


def measure(
    interpretation: Interpretation, query: ast.Statement, progress: float = 1.0
) -> tuple[float, float | None]:
    """The truth on training individuals, and on held-out ones if it ranges over any."""
    if needs_program(interpretation, query.formula):
        believed = Believed(interpretation)
        return believed.answer(believed.ground(query))[1], None
    ranges = [
        interpretation.kb.domain_of(binding)
        for node in ast.walk(query.formula)
        if isinstance(node, ast.Binder)
        for binding in node.bindings
    ]
    split = [domain for domain in ranges if interpretation.held_out.get(domain.sort)]
    has_unseen = bool(split) and all(len(interpretation.unseen.domain(d.name).ids) for d in split)
    clause = Clause([query], query.formula)

    def truth(*, unseen: bool) -> float:
        frame = interpretation.measuring_frame(progress, unseen=unseen)
        return float(interpretation.semantics.score(clause, frame))

    with interpretation.networks.measuring():
        return truth(unseen=False), truth(unseen=True) if has_unseen else None


def value(interpretation: Interpretation, term: ast.Term) -> list[float]:
    """The numbers of a closed term. Counts and concepts have their expected values."""
    whole, frame = ast.Comparison("=", term, ast.Value(0)), interpretation.measuring_frame()
    scope = Clause([ast.query(whole)], whole).scope(frame)
    with interpretation.networks.measuring():
        found = Reals(frame, interpretation.semantics.odds).real(term, scope)
    return found.value.where(found.has_value, torch.nan).flatten().tolist()


def weakest_case(interpretation: Interpretation, formula: ast.Formula) -> ast.Formula:
    """Of a `forall`: its body for the individuals of whom it holds least."""
    shape, frame = shape_of(formula), interpretation.measuring_frame()
    whole = Clause([ast.query(formula)], formula)
    body, scope, _, mask, _ = frame.open(shape.flattened, whole.scope(frame))
    if not shape.bindings or 0 in scope.shape:
        return formula
    with interpretation.networks.measuring():
        truths = interpretation.semantics.truth(body, frame, scope)
    place = (truths if mask is None else truths + 2 * ~mask).expand(scope.shape).argmin()
    chosen = {n: int(a.ids.expand(scope.shape).flatten()[place]) for n, a in scope.axes.items()}
    return case_of(interpretation.source, formula, chosen)
