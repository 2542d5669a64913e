"""What a formula reads that only a batch can give, and the error where the batch lacks it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from contreason.diagnostics import InputError, Span
from contreason.knowledge.base import KnowledgeBase
from contreason.language import syntax as ast
from contreason.rules.batches.contents import Contents, inputs_of
from contreason.rules.batches.knowledge import feature_columns
from contreason.tables.table import key


class Needs(NamedTuple):
    """The parts of a formula that read data, each once, and the statement that has them."""

    statement: ast.Statement
    domains: dict[str, Span | None]
    ranged: dict[str, Span | None]
    """Those of the `domains` that a variable ranges over."""
    constants: list[ast.Constant]
    atoms: list[ast.Atom | ast.Apply]
    """Of labels, and of fixed predicates with a variable."""
    columns: list[ast.Column]
    numerals: list[ast.Numeral]
    points: set[str]
    """The sorts whose rows are calculated with."""

    @classmethod
    def of(cls, kb: KnowledgeBase, statement: ast.Statement) -> Needs:
        needs = cls(statement, {}, {}, [], [], [], [], set())
        for node in dict.fromkeys(ast.walk(statement.formula)):
            match node:
                case ast.Quantified() | ast.Aggregate():
                    needs.ranged.update({kb.domain_of(b).name: b.span for b in node.bindings})
                case ast.Member(_, domain):
                    needs.domains[domain] = node.span
                case ast.Constant():
                    needs.constants.append(node)
                case ast.Column():
                    needs.columns.append(node)
                case ast.Numeral():
                    needs.numerals.append(node)
                case ast.Point(_, sort, ()):
                    needs.points.add(sort)
                case ast.Atom(name) | ast.Apply(name) if name in kb.symbols:
                    symbol = kb.symbols[name]
                    if (
                        symbol.kind == "label"
                        or symbol.is_defined
                        or (symbol.fixed and ast.free_variables(node))
                    ):
                        needs.atoms.append(node)
        needs.domains.update(needs.ranged)
        return needs

    def require(self, kb: KnowledgeBase, contents: Contents, awaited: Collection[str]) -> None:
        """`awaited` are the sorts that have no rows but a batch's."""
        for what, span, hint in self._lacking(kb, contents, awaited):
            subject = f"'{self.statement.name}'" if self.statement.kind != "query" else "this"
            message = f"{subject} reads {what}, which no batch gives"
            raise InputError(message, span or self.statement.span, hint)

    def _lacking(
        self, kb: KnowledgeBase, contents: Contents, awaited: Collection[str]
    ) -> Iterator[tuple[str, Span | None, str]]:
        inputs = [(c.sort, c.index, c.span) for c in self.constants]
        for name, span in self.domains.items():
            domain = kb.domains[name]
            if inputs_of(kb.sorts[domain.sort]):
                inputs += [(domain.sort, i, span) for i in domain.members if name in self.ranged]
            elif domain.sort in awaited and domain.sort not in contents.rows:
                yield f"the domain '{domain.sort}'", span, _add(domain.sort, "rows")
            elif domain.sort in contents.rows and not (domain.is_root or name in contents.members):
                yield f"the subdomain '{name}'", span, _add(name, "mask")
        for sort, place, span in inputs:
            given = contents.inputs.get(sort, {})
            if (given or sort in awaited) and place not in given:
                name = kb.sorts[sort].individuals[place]
                yield f"the input '{name}'", span, _add(name, "rows")
        for atom in self.atoms:
            name, sorts = atom.symbol, (sort.name for sort in kb.argument_sorts(atom.symbol))
            if kb.symbols[name].kind == "label":
                if name in awaited and name not in contents.outcomes:
                    yield f"the label '{name}'", atom.span, _add(name, "values")
            elif kb.symbols[name].is_defined:
                if contents.rows or contents.inputs:
                    hint = "for inputs, use contreason.Circuit; or pass the rows as 'domains'"
                    yield f"the derivations of '{name}'", atom.span, hint
            elif name not in contents.tuples and not contents.rows.keys().isdisjoint(sorts):
                yield f"the fixed predicate '{name}'", atom.span, _add(name, "mask")
        for column in (column for column in self.columns if column.sort in contents.rows):
            what = f"the column '{column.name}'"
            if column.type not in ("number", "truth"):
                yield what, column.span, "a batch has numbers only: test it in a fixed predicate"
            elif key(column.name) not in contents.columns.get(column.sort, {}) | feature_columns(
                kb.sorts[column.sort], contents
            ):
                yield what, column.span, _add(column.name, "numbers")
        for numeral in (numeral for numeral in self.numerals if numeral.sort in contents.rows):
            hint = "the rows of a batch have no names"
            yield f"the numbers that name '{numeral.sort}'", numeral.span, hint


def _add(name: str, what: str) -> str:
    return f'pass batch={{"{name}": {what}, ...}}'
