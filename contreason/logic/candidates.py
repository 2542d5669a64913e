"""The answers to an open question, and those that a file's definitions give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from contreason.diagnostics import InputError
from contreason.knowledge.definitions.unfolding import atoms_in
from contreason.language import syntax as ast
from contreason.language.printer import show

if TYPE_CHECKING:
    from contreason.logic.theory import Theory


@dataclass(frozen=True)
class Candidate:
    """One answer to an open question: `individuals` has a name for each variable.

    `truth` and `status` are what `ask` says of the formula with those names put in. Only a formula
    with at most one learned atom gets a status here.
    """

    individuals: dict[str, str]
    truth: float
    status: str | None


@dataclass(frozen=True)
class Ranking:
    """The first `candidates` of the `total`, by falling truth. Ties keep their domains' order."""

    candidates: list[Candidate]
    total: int


def derivable(theory: Theory, formula: ast.Formula, top: int | None) -> Ranking:
    """The instances of one defined atom that have a chance. Their truth is their probability."""
    body = formula.body if isinstance(formula, ast.Quantified) else ast.Truth(True)
    is_atom = isinstance(body, ast.Atom | ast.Unfolded)
    if not is_atom or not theory.kb.symbols[(atom := next(atoms_in(body))).symbol].is_defined:
        hint = "define a predicate for this formula, and ask about that"
        raise InputError("a file lists the individuals of one defined atom only", None, hint)
    grounder = theory.grounder
    with grounder.apart():
        formulas = {
            a.values: grounder.definitions.any_of([a]) for a in grounder.data.answers(atom, {})
        }
    answers = {formula: theory.answer(formula) for formula in formulas.values()}
    found = [(values, *answers[f]) for values, f in formulas.items() if answers[f][0] != "false"]
    candidates = []
    for values, status, chance in sorted(found, key=lambda entry: -entry[2])[:top]:
        ground = grounder.data.tabling.lookup.atom(atom.symbol, values)
        pairs = zip(atom.arguments, ground.arguments, strict=True)
        names = {
            v.name: getattr(t, "name", show(t)) for v, t in pairs if isinstance(v, ast.Variable)
        }
        candidates.append(Candidate(names, chance, status))
    return Ranking(candidates, len(found))
