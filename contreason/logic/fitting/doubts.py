"""What a user must be told about a fit: impossible cases, and chances that are not settled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from contreason.diagnostics import Diagnostic, listing, warning
from contreason.language.printer import show
from contreason.logic.fitting.cases import UNOBSERVED, Cases
from contreason.logic.fitting.information import Information
from contreason.logic.fitting.maximum import MOST_STEPS, Peak, Surface
from contreason.logic.grounding.grounder import GroundAtom
from contreason.logic.grounding.propositions import TRUE
from contreason.logic.sat.solver import Solver
from contreason.logic.theory import Theory

FEWEST_CASES = 0.25
"""With fewer effective cases, a chance counts as not settled."""
_DIFFERENT = 0.02


def impossible_case(theory: Theory, formulas: Sequence[int], cases: Cases, row: int) -> Diagnostic:
    """Names as few of the row's cells, and of the file's rules, as cannot hold together."""
    table, cells, solver = cases.table, cases.cells[row], Solver(theory.graph)
    seen = np.flatnonzero(cells != UNOBSERVED).tolist()
    held = [formulas[n] if cells[n] else -formulas[n] for n in seen]
    hint = "correct the row, or change the file: a further cause, 'define ?::ATOM', allows more"
    if not (clash := solver.clash(held)):
        rules = [c for c in theory.strict if c.rule]
        given = [*(rule.formula for rule in rules), *theory.observed]
        clash = solver.clash(held, given) or [*range(len(seen))]
        broken = (c.rule for n in solver.clash(given, held) for c in rules[n : n + 1] if c.rule)
        names = listing(f"{r.name} (line {r.span.line})" if r.span else r.name for r in broken)
        hint = "the file's rules and evidence hold in every case" + f"; see {names}" * bool(names)
    blamed = [seen[n] for n in clash]
    shown = listing(("" if cells[n] else "not ") + table.header[cases.columns[n]] for n in blamed)
    name = f" ('{name}')" if (name := table.names()[row]) else ""
    message = f"the case in row {cases.rows[row] + 1}{name} is impossible"
    message += f": the file gives no chance to {shown}{' together' * (len(blamed) > 1)}"
    return Diagnostic(message, table.span(row, cases.columns[blamed[-1]]), hint)


def about_the_file(theory: Theory, formulas: Sequence[int], cases: Cases) -> Iterator[Diagnostic]:
    kb, graph, is_full = theory.kb, theory.graph, (cases.cells != UNOBSERVED).all(0)
    titles = (cases.table.header[column] for column in cases.columns)
    if certain := [t for t, formula in zip(titles, formulas, strict=True) if abs(formula) == TRUE]:
        yield warning(f"no chance bears on these columns: {listing(certain)}")
    ruled = [*(c.formula for c in theory.strict), *(case.formula for case, _ in theory.defaults)]
    ruled += [
        f for f, full in zip(formulas, is_full, strict=True) if full and abs(f) in graph.tests
    ]
    known = {*theory.chances, *graph.scope(ruled)}
    keys = (graph.keys[v] for v in graph.scope(formulas) if v not in known)
    for name in {key.symbol: None for key in keys if isinstance(key, GroundAtom)}:
        message = f"'{name}' has no chance, so where it is not observed, it is given one half"
        yield warning(message, kb.symbols[name].span, "to fit that too, define it with '?::'")
    if kb.evidence:
        message = "the cases are taken for a sample of those in which the file's evidence holds"
        hint = "if the evidence is only there for the queries, fit the file without it"
        yield Diagnostic(message, kb.evidence[0].span, hint, "note")


def about_the_peak(
    surface: Surface, peaks: Sequence[Peak], known: Information | None
) -> Iterator[Diagnostic]:
    heads = {c.outcomes[head]: (c, head) for c in surface.choices for head in c.heads}

    def about(places: list[int], message: str, hint: str) -> Diagnostic:
        some = [heads[place] for place in places]
        names = listing(f"{show(c.definition.heads[n])} (line {c.span(n).line})" for c, n in some)
        subject = f"the chance{'s' * (len(some) > 1)} of {names}"
        return warning(f"{message} {subject}", some[0][0].span(some[0][1]), hint)

    if not peaks[0].has_converged:
        yield warning(f"the likelihood was still rising after {MOST_STEPS:,} steps")
    if known is None:
        message = "with so many chances and cases, standard errors are not calculated"
        yield Diagnostic(message, None, "the cases may leave some chances unsettled", "note")
    sizes, tied = surface.sizes(peaks[0].shares), set()
    for group in known.tied if known else ():
        if len(places := [n for n in group if n in heads and sizes[n] > FEWEST_CASES]) > 1:
            tied.update(places)
            hint = "other values fit as well; observe more atoms, or state one of these chances"
            yield about(places, "the cases cannot tell apart", hint)
    is_settled = (known.cases if known else sizes) >= FEWEST_CASES
    if places := [n for n in heads if not is_settled[n] and n not in tied]:
        hint = "the value given is arbitrary; observe the head or its effects where the body holds"
        yield about(places, "the cases say nothing about", hint)
    for rival in surface.rivals(peaks):
        has_moved = is_settled & (abs(rival.shares - peaks[0].shares) > _DIFFERENT)
        if places := [n for n in heads if has_moved[n]]:
            hint = "a hidden atom's values may swap their roles; observe it in a few cases"
            yield about(places, "another start fits as well, with other values for", hint)
            return
