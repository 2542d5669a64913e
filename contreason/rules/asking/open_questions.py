"""Open questions: the individuals of whom a formula holds most."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from contreason.diagnostics import InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.crisp import Crisp, TooManyCasesError, at_most
from contreason.knowledge.joins import ORIGIN
from contreason.knowledge.relations import Rows, take
from contreason.knowledge.shapes import TRUE, conjuncts, is_ground
from contreason.language import syntax as ast
from contreason.logic.candidates import Candidate, Ranking
from contreason.rules.asking.programs import Believed, needs_program
from contreason.rules.deciding.statuses import Statuses, status_of
from contreason.rules.interpretation import Interpretation
from contreason.semantics.grounding.clauses import Clause


def rank(
    trained: Interpretation,
    statuses: Statuses,
    formula: ast.Formula,
    free: list[str],
    top: int | None,
) -> Ranking:
    """Over the `free` variables of a closed formula, or else over its outermost quantifier's."""
    outermost = formula.bindings if isinstance(formula, ast.Quantified) else ()
    for name in sorted({*free} - {b.name for b in outermost if b.values is None}):
        hint = "ask about each value, or use 'predict'"
        raise InputError(f"only individuals are ranked, and '{name}' stands for values", None, hint)
    if not isinstance(formula, ast.Quantified):
        hint = "put a variable, such as X, in place of an individual"
        raise InputError("this formula has no variable to find individuals for", None, hint)
    bindings = [b for b in formula.bindings if b.name in free] or [*formula.bindings]
    guard, body = formula.guard or TRUE, formula.body
    if inner := tuple(b for b in formula.bindings if b not in bindings):
        guard, body = TRUE, replace(formula, bindings=inner)
    kb = trained.kb
    guard = ast.conjunction(guard, *filter(kb.is_crisp, conjuncts(body)))
    try:
        crisp = Crisp(kb, at_most(trained.settings.max_groundings))
        rows = crisp.plan(tuple(bindings), guard).join({}, 1).rows
    except TooManyCasesError:
        message = f"there are more than {trained.settings.max_groundings:,} candidates to rank"
        raise InputError(message, None, "name some individuals, or use a subdomain") from None
    rows = take(rows, np.lexsort([rows[binding.name] for binding in reversed(bindings)]))
    truths = _truths(trained, body, rows, bindings).numpy()
    order = np.argsort(-truths, kind="stable")[:top]
    rows, sorts = take(rows, order), {b.name: kb.sorts[kb.domain_of(b).sort] for b in bindings}
    coverages = _coverages(trained, statuses, body, rows)
    candidates = [
        Candidate(
            {name: sort.constant(rows[name][place]).name for name, sort in sorts.items()},
            truth,
            None if coverages is None else status_of(truth, coverages[place]),
        )
        for place, truth in enumerate(truths[order].tolist())
    ]
    return Ranking(candidates, len(truths))


def _truths(
    trained: Interpretation, body: ast.Formula, rows: Rows, bindings: list[ast.Binding]
) -> Tensor:
    """Held-out rows are candidates too. An inner quantifier ranges as it does in `ask`."""
    if is_ground(body) and needs_program(trained, body) and _may_overlap(trained.source, body):
        return _probabilities(trained, body, rows, bindings)
    clause, population = Clause([ast.query(body)], body), trained.population
    parts, count = [torch.zeros(0)], len(rows[ORIGIN])
    frame = trained.measuring_frame()
    size = min(clause.scope(frame).cap, max(1, frame.sampling.cells // clause.groundings(frame)))
    with trained.networks.measuring():
        for start in range(0, count, size):
            frame, some = trained.measuring_frame(), take(rows, np.arange(count)[start:][:size])
            scope = frame.bind(clause.scope(frame), population.columns(object(), some, bindings))
            parts.append(trained.semantics.truth(body, frame, scope).expand(scope.shape).cpu())
    return torch.cat(parts)


def _may_overlap(kb: KnowledgeBase, body: ast.Formula) -> bool:
    """One atom alone has its exact probability anyway, unless there is evidence."""
    return len([*kb.learned_atoms(body)]) + bool(kb.evidence) > 1


def _probabilities(
    trained: Interpretation, body: ast.Formula, rows: Rows, bindings: list[ast.Binding]
) -> Tensor:
    """What `ask` gives for each candidate."""
    kb, believed = trained.source, Believed(trained)
    sorts = {binding.name: kb.sorts[kb.domain_of(binding).sort] for binding in bindings}
    cases = (
        ast.substitute(body, {name: s.constant(int(rows[name][n])) for name, s in sorts.items()})
        for n in range(len(rows[ORIGIN]))
    )
    formulas = [believed.ground(ast.query(case)) for case in cases]
    return torch.tensor([believed.answer(formula)[1] for formula in formulas])


def _coverages(
    trained: Interpretation, statuses: Statuses, body: ast.Formula, rows: Rows
) -> list[list[int]] | None:
    """For each row, that of the body's one learned atom."""
    kb, count = trained.kb, len(rows[ORIGIN])
    if not (atoms := list(kb.learned_atoms(body))):
        return [[]] * count
    terms, crisp = atoms[0].arguments, trained.population.crisp
    if (
        atoms[1:]
        or kb.symbols[atoms[0].symbol].is_real
        or not rows.keys() >= set(ast.free_variables(atoms[0]))
    ):
        return None
    ids = [torch.as_tensor(crisp.value(t, rows), device=trained.population.device) for t in terms]
    return statuses.coverage(atoms[0].symbol, ids).expand(count)[:, None].tolist()
