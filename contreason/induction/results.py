"""What induction returns, and the `.fol` text of it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from contreason.diagnostics import Faults
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.loading.formulas.resolver import Resolver
from contreason.language import syntax as ast
from contreason.language.parsing.parser import parse
from contreason.language.printer import show_name

_LONGEST_NAME = 60


@dataclass(frozen=True)
class InducedDefault:
    """Its conditions hold on `rows` training rows, and its conclusion on `right` of those.

    On a graph, `rows` are the triples that it concludes, and `right` those that are listed.
    """

    name: str
    formula: str
    rows: int = 0
    right: int = 0
    exception_to: str | None = None

    @property
    def line(self) -> str:
        return f"default {show_name(self.name)}: {self.formula}"


@dataclass(frozen=True)
class Induced:
    """The `text` of a `.fol` file, with its number of `rules` and of their `conditions`.

    `accuracy` is the share of the labelled ones among the held-out `rows` that `ask` answers
    rightly with it. Of a run, `fidelity` is the share of all those rows on which `ask` gives the
    run's decision. Either is `None` without such rows. `unanswered` counts the rows of the whole
    table that get no answer.

    On a graph, `accuracy` is the share of all concluded triples that are listed, and `fidelity` the
    share of the others that the run decides are true.
    """

    target: str
    text: str
    rules: int
    conditions: int
    accuracy: float | None
    fidelity: float | None
    rows: int
    unanswered: int
    defaults: list[InducedDefault]


def free_name(phrases: Sequence[str], taken: Collection[str]) -> str:
    """Of as many phrases as fit. A lesson's statement would replace one of the same name."""
    wholes = accumulate(phrases, lambda start, phrase: f"{start} {phrase}")
    first, *longer = ("_".join(re.findall(r"[^\W_]+", whole.lower())) for whole in wholes)
    name = [first[:_LONGEST_NAME], *(n for n in longer if len(n) <= _LONGEST_NAME)][-1]
    names = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(n for n in names if n not in taken)


def read_back(kb: KnowledgeBase, defaults: Iterable[InducedDefault]) -> list[ast.Statement]:
    """As loading would resolve their lines."""
    faults = Faults()
    items = parse("\n".join(default.line for default in defaults), "<induced>", faults)
    resolver = Resolver(kb, faults)
    written = (item for item in items if isinstance(item, ast.Statement))
    formulas = {one.name: resolver.closed(one.formula) for one in written}
    faults.raise_any()
    return [ast.Statement("default", n, unfolded(f, kb.abbreviations)) for n, f in formulas.items()]


def share(part: int, whole: int) -> str:
    """In percent. Only all is 100%, and only none is 0%."""
    percent = round(100 * part / max(whole, 1))
    return f"{min(max(percent, int(part > 0)), 100 - (part < whole))}%"
