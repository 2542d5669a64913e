"""Why a row got its decision: the rules that forced it, the defaults, or the network alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from contreason.knowledge.definitions.unfolding import unfolded
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.row_rules import ROW, RowRule
from contreason.knowledge.shapes import shape_of
from contreason.language import syntax as ast
from contreason.language.printer import show
from contreason.logic.defaults.explanation import Reason
from contreason.logic.grounding.propositions import FALSE
from contreason.logic.rows.defaults import as_premises, defaults_about, verdicts
from contreason.logic.rows.evidence import Rows
from contreason.logic.rows.theory import RowTheory
from contreason.logic.sat.solver import Solver
from contreason.rules.deciding.decisions import Decider, Decisions
from contreason.tables.conditions import columns_read
from contreason.tables.labels import UNKNOWN, Positions

_Found = list[tuple[str, ast.Statement]]
_GAP = "?"
_VERBS = {
    "forces": "{} forces it",
    "wins": "{} wins",
    "agrees": "{} agrees",
    "defeated": "{} is defeated",
    "conflicts": "{} is in conflict",
    "overruled": "{} is overruled",
}


@dataclass(frozen=True)
class RowExplanation:
    """`decided_by` is `rule`, `default`, `definition` or `network`; `None` without a decision.

    A reason's role is `forces`, `clashes`, `wins`, `agrees`, `defeated`, `conflicts` or `overruled`
    (by what the labels taught). `values` are the row's cells that the reasons read.
    """

    text: str
    decided_by: str | None
    reasons: tuple[Reason, ...]
    values: dict[str, str]


class Explainer:
    """`premises` has, for each labelled symbol, the values that its defaults were given."""

    def __init__(
        self,
        decider: Decider,
        rows: Rows,
        decisions: Decisions,
        premises: Mapping[str, Mapping[str, Positions]],
    ) -> None:
        self._decider, self._rows = decider, rows
        self._decisions, self._premises = decisions, premises
        self._patterns = {rules: rules.patterns(rows) for rules in decider.theories}
        self._cache: dict[object, _Found] = {}

    def clash(self, row: int) -> list[RowRule]:
        """A minimal set of the strict rules that leave the row no assignment."""
        for rules, patterns in self._patterns.items():
            if (key := (rules, patterns[row].tobytes())) not in self._cache:
                self._cache[key] = [("clashes", rule) for rule in rules.given(key[1]).clash()]
            if found := self._cache[key]:
                return [rules.written(rule, int(self._rows.identities[row])) for _, rule in found]
        return []

    def explain(self, symbol: str, row: int, name: str) -> RowExplanation:
        value, rules = self._decisions.values[symbol][row], self._decider.theory_of.get(symbol)
        if value == UNKNOWN:
            return self._clashing(row, name)
        found = self._reasons(rules, symbol, row) if rules else []
        roles = {role for role, _ in found}
        decided_by = "rule" if "forces" in roles else "default" if "wins" in roles else "network"
        parts = [_VERBS[role].format(f"{r.statement.kind} {r.statement.name}") for role, r in found]
        read = [rule for _, rule in found]
        if decided_by == "network" and self._decider.kb.symbols[symbol].is_defined:
            decided_by = "definition"
            parts.append("its definition decides")
            read.append(self._definition_of(symbol))
        cells = self._cells_of(read, row)
        text = "; ".join(parts) + quoting(cells)
        chance = self._decisions.probabilities[symbol][row, value]
        if decided_by == "network":
            text += "; " * bool(text) + f"the network decides, {_sure(chance)}"
        elif decided_by != "rule" and chance < 1:
            text += ("; " if decided_by == "default" else ", ") + _sure(chance)
        ranks = rules.ranks if rules else {}
        reasons = (reason_for(role, r, name, ranks.get(r.statement.name)) for role, r in found)
        return RowExplanation(text, decided_by, tuple(reasons), cells)

    def _clashing(self, row: int, name: str, skipped: str = "") -> RowExplanation:
        rules = self.clash(row)
        *others, last = dict.fromkeys(rule.statement.name for rule in rules)
        text = f"rules {', '.join(others)} and {last} clash"
        text = "no decision: " + (text if others else f"rule {last} cannot hold")
        cells = self._cells_of(rules, row, skipped)
        reasons = tuple(reason_for("clashes", rule, name) for rule in rules)
        return RowExplanation(text + quoting(cells), None, reasons, cells)

    def _reasons(self, rules: RowTheory, symbol: str, row: int) -> list[tuple[str, RowRule]]:
        decisions, pattern = self._decisions, self._patterns[rules][row].tobytes()
        value = int(decisions.values[symbol][row])
        decided = tuple((s, int(decisions.values[s][row])) for s in rules.symbols if s != symbol)
        believed = int(decisions.beliefs[symbol][row].argmax())
        premises: tuple[tuple[str, int], ...] = ()
        if symbol in self._premises:
            premises = as_premises(self._premises[symbol], row)
        elif defaults_about(rules, symbol) and symbol not in self._decider.by_columns.get(
            rules, ()
        ):
            premises = tuple(p for p in decided if not defaults_about(rules, p[0]))
        others = decided if value != believed else ()
        if (key := (rules, symbol, value, believed, pattern, premises, others)) not in self._cache:
            forcing = _forcing(rules, pattern, symbol, value, others, believed)
            defaults = _defaults(rules, pattern, premises, symbol, value, bool(forcing))
            self._cache[key] = [*forcing, *defaults]
        identity = int(self._rows.identities[row])
        return [(role, rules.written(rule, identity)) for role, rule in self._cache[key]]

    def _definition_of(self, symbol: str) -> RowRule:
        body = unfolded(ast.Atom(symbol, (ROW,)), self._decider.kb.abbreviations)
        return RowRule(ast.query(body), self._decider.sort, shape_of(body))

    def _cells_of(self, rules: Iterable[RowRule], row: int, skipped: str = "") -> dict[str, str]:
        cells = (cell for rule in rules for cell in self._cells(rule, row))
        return {title: text for title, text in cells if title != skipped}

    def _cells(self, rule: RowRule, row: int) -> Iterator[tuple[str, str]]:
        kb, body = self._rows.kb, rule.shape.body
        atoms = (node for node in ast.walk(body) if isinstance(node, ast.Atom))
        columns = [column for column in columns_in(body) if column.arguments == (ROW,)]
        titles = [column.name for column in columns if not isinstance(column, ast.FunctionValue)]
        for name in (column.name for column in columns if isinstance(column, ast.FunctionValue)):
            yield name, f"{self._rows.values[name][row, 0]:.6g}"
        conditions = (test for atom in atoms for test in kb.symbols[atom.symbol].conditions)
        titles += (title for test in conditions for title in sorted(columns_read(test)))
        sort = kb.sorts[rule.sort]
        for title in titles:
            text, found = sort.text(title, int(self._rows.ids[row])), sort.find(title)
            if text is not None and found:
                yield found[0].header[found[1]], text


def reason_for(role: str, rule: RowRule, row: str, rank: int | None = None) -> Reason:
    case = ast.substitute(rule.shape.body, {ROW.name: ast.Constant(row, "", 0)})
    return Reason.of(role, rule.statement, show(case), rank)


def quoting(cells: Mapping[str, str]) -> str:
    quoted = ", ".join(f"{title} = {cell or _GAP}" for title, cell in cells.items())
    return f" ({quoted})" if cells else ""


def _sure(probability: float) -> str:
    """Only logic makes a decision certain."""
    return "over 99% sure" if probability >= 0.995 else f"{probability:.0%} sure"


def _forcing(
    rules: RowTheory,
    pattern: bytes,
    symbol: str,
    value: int,
    decided: tuple[tuple[str, int], ...],
    believed: int,
) -> _Found:
    """The strict rules that leave no other value, or else those that rule the believed one out."""
    theory = rules.given(pattern)
    stated = [constraint for constraint in theory.strict if constraint.rule]
    others = [rules.has(theory, *decision) for decision in decided]
    attempts = [[-rules.has(theory, symbol, value)]]
    if believed != value:
        attempts += ([rules.has(theory, symbol, believed), *given] for given in ([], others))
    for given in filter(lambda given: not theory.possible(given), attempts):
        needed = Solver(theory.graph).clash([constraint.formula for constraint in stated], given)
        return [("forces", rule) for place in needed if (rule := stated[place].rule)]
    return []


def _defaults(
    rules: RowTheory,
    pattern: bytes,
    premises: tuple[tuple[str, int], ...],
    symbol: str,
    value: int,
    is_forced: bool,
) -> _Found:
    theory, about = rules.given(pattern, premises), defaults_about(rules, symbol)
    decision = {theory.graph.variable(symbol, rules.kb.symbols[symbol].size): value}
    found: _Found = []
    applying = [one for one in (verdicts(theory) if about else ()) if one.default in about]
    applying.sort(key=lambda one: -theory.ranking.ranks[one.default.name])
    for default, role, conclusion in applying:
        if role == "wins" and theory.graph.restrict(conclusion, decision) == FALSE:
            role = "overruled"
        elif role == "wins" and (is_forced or any(earlier == "wins" for earlier, _ in found)):
            role = "agrees"
        found.append((role, default))
    return found
