"""Fits the `?::` chances of a file to a table of cases, and writes the fitted file. No torch."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from contreason.arguments import check_arguments
from contreason.diagnostics import Diagnostic, InputError
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.loading.assembly import as_knowledge
from contreason.language.prolog.reader import is_prolog
from contreason.logic.fitting.cases import read_cases
from contreason.logic.fitting.choices import learned_choices
from contreason.logic.fitting.estimates import FittedChance, estimate
from contreason.logic.fitting.writing import Source
from contreason.logic.limits import Limits
from contreason.storage.files import drafted
from contreason.tables.files.reading import TableSource


@dataclass(frozen=True)
class Fit:
    """The fitted `chances`, and the natural `log_likelihood` of all the `cases` under them.

    `text` is the fitted file. Its paths lead from `out`, or else from the current folder.
    """

    chances: list[FittedChance]
    log_likelihood: float
    cases: int
    warnings: list[Diagnostic]
    text: str


def fit(
    knowledge: KnowledgeBase | str | Path,
    cases: TableSource,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    ignore: Collection[str] = (),
    starts: int = 5,
    seed: int = 0,
    limits: Limits | None = None,
) -> Fit:
    """The values of the `?::` chances that maximise Σ log P(case | strict rules, evidence).

    Args:
        knowledge: A knowledge base, a `.fol` or `.pl` file, or the name of a bundled one.
        cases: A table or a data frame, with a row for each case. A column's title is a ground
            atom, and a cell is true, false or missing.
        out: Where to write the file, with a number in place of each learned chance.
        overwrite: Whether to replace a file that is at `out`.
        ignore: The titles of columns to leave out.
        starts: How many points to climb from, since hidden atoms can give several peaks.
        seed: Draws all of those but the first.
        limits: The budgets for grounding and compiling; by default `Limits()`.
    """
    check_arguments(fit, locals())
    if starts < 1 or seed < 0:
        raise InputError("'starts' is at least 1, and 'seed' at least 0")
    kb = as_knowledge(knowledge)
    choices, source = learned_choices(kb), Source(kb)
    if out is not None:
        _require_suitable(Path(out), source.name, cases)
    with nullcontext() if out is None else drafted(Path(out), overwrite=overwrite) as draft:
        table = read_cases(kb, cases, [ignore] if isinstance(ignore, str) else ignore)
        found = estimate(kb, choices, table, limits or Limits(), int(starts), int(seed))
        text = source.written(found.numerals, Path(out or "").parent)
        if draft:
            draft.write_bytes(text.encode())
    warnings = [*kb.notes, *table.warnings, *found.warnings]
    return Fit(found.chances, found.log_likelihood, len(table.cells), warnings, text)


def _require_suitable(out: Path, source: str, cases: TableSource) -> None:
    if isinstance(cases, str | Path) and out.resolve() == Path(cases).resolve():
        raise InputError(f"'{out}' is the table of cases", None, "write the fitted file elsewhere")
    if is_prolog(str(out)) != is_prolog(source) and not out.is_char_device():
        suffix = ".pl" if is_prolog(source) else ".fol"
        raise InputError(f"the fitted file keeps its notation, so '{out}' must end in {suffix}")
