"""The knowledge base: what a `.fol` file declares and states, with every name resolved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from contreason.diagnostics import Diagnostic, Span
from contreason.knowledge.definitions.program import Program
from contreason.knowledge.definitions.unfolding import Abbreviations
from contreason.knowledge.loading.sources import Layer
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.declarations import Values
from contreason.tables.labels import Positions

Individuals = tuple[int, ...]
"""The arguments of a ground atom, each an index into its sort."""


def space_of(width: int) -> str:
    """What stands among a symbol's domains for an argument of so many real numbers."""
    return f"#R^{width}"


def width_of(domain: str) -> int | None:
    """The reverse of `space_of`, and `None` for a domain of individuals."""
    return int(domain[3:]) if domain.startswith("#R^") and domain[3:].isdigit() else None


@dataclass(frozen=True)
class Domain:
    """A sort, or a subset of one. `members` are in ascending order."""

    name: str
    sort: str
    members: Sequence[int]
    span: Span | None = None
    is_listed: bool = False
    """Whether it is a subset given by names, and not by a `where`."""
    conditions: tuple[ast.Formula, ...] = ()
    """Its `where`, and those of the subdomains that it is a part of."""

    @property
    def is_root(self) -> bool:
        return self.name == self.sort

    @cached_property
    def member_set(self) -> frozenset[int]:
        return frozenset(self.members)

    def includes(self, other: Domain) -> bool:
        return self.sort == other.sort and (self.is_root or other.member_set <= self.member_set)


@dataclass(frozen=True)
class Symbol:
    """A predicate, concept, label or function. A fixed predicate has `true_for`, and no network."""

    kind: str
    name: str
    domains: tuple[str, ...] = ()
    values: Values | None = None
    hidden: tuple[int, ...] | None = None
    closed: bool = False
    true_for: frozenset[Individuals] | None = None
    from_table: bool = False
    span: Span | None = None
    conditions: tuple[ast.Formula, ...] = ()
    """The `where` of each declaration of a fixed predicate, by which new rows are tested too."""
    layer: int = field(default=0, compare=False)
    """The layer in which it got its labels."""
    source: ast.Formula | None = None
    """The column, or the condition on columns, that gives its labels."""
    labels: Positions | None = field(default=None, compare=False)
    """For each row of its sort, the position of its label among the `choices`, or `UNKNOWN`."""
    is_listed: bool = field(default=False, compare=False)
    """Whether a declaration lists its values. Otherwise a new class in its column is one too."""
    width: int | None = None
    """How many real numbers a function gives."""
    scale: float | None = None
    """The difference that a function's smooth comparisons take for large, if it is declared."""
    unit: str | None = None
    targets: NDArray[np.float64] | None = field(default=None, compare=False)
    """A function's labels, as (rows, width). They are NaN where `labels` is `UNKNOWN`."""
    in_graph: bool = False
    """Whether it is a relation of a graph."""
    is_defined: bool = False
    """Whether it is true exactly where it is derived. If the data settles that, it is also
    `fixed`, but its `true_for` is empty: `Crisp` derives what is asked."""

    @property
    def is_real(self) -> bool:
        """Whether it gives or takes real numbers, so that it has no ground atoms of its own."""
        return self.kind == "function" or any(map(width_of, self.domains))

    @property
    def fixed(self) -> bool:
        return self.true_for is not None

    @property
    def is_derived(self) -> bool:
        """Whether it is defined, and rests on chances or on what is learned."""
        return self.is_defined and not self.fixed

    @property
    def is_learned(self) -> bool:
        """Whether it has values of its own, which neither the data nor a definition gives."""
        return not (self.fixed or self.is_defined)

    @property
    def size(self) -> int:
        """How many values it can take."""
        if isinstance(self.values, range):
            return self.values.stop - self.values.start
        return 2 if self.values is None else len(self.values)

    @property
    def choices(self) -> Sequence[bool | int | str]:
        return self.values or (False, True)

    def having(self, position: int, *arguments: ast.Term) -> ast.Formula:
        """The formula that it has the choice at this position."""
        if self.values:
            use = ast.Apply(self.name, arguments)
            return ast.Comparison("=", use, ast.Value(self.values[position]))
        atom = ast.Atom(self.name, arguments)
        return atom if position else ast.Not(atom)

    @property
    def is_huge(self) -> bool:
        """Whether it has values that 64 bits cannot hold."""
        values = self.values or ()
        ends = (values.start, values.stop - 1) if isinstance(values, range) else values
        return any(isinstance(end, int) and abs(end) >= 2**63 for end in ends)

    @property
    def numeric(self) -> bool:
        if isinstance(self.values, tuple):
            return all(isinstance(value, int) for value in self.values)
        return self.values is not None


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase:
    """A loaded `.fol` file. Get one from `contreason.load` or `contreason.parse`."""

    sorts: Mapping[str, Sort]
    domains: Mapping[str, Domain]
    symbols: Mapping[str, Symbol]
    statements: tuple[ast.Statement, ...] = ()
    layers: tuple[Layer, ...] = ()
    notes: tuple[Diagnostic, ...] = field(default=())
    newest: frozenset[str] = frozenset()
    """The names of the statements that the last layer made, or made again."""
    revised: frozenset[str] = frozenset()
    """The symbols of which teaching has added or retracted facts."""
    layer_of: Mapping[str, int] = field(default_factory=dict)
    """For each statement that is written and not withdrawn, the layer that first said just that."""
    definitions: tuple[ast.Definition, ...] = ()
    """As they are written. `program` has their clauses."""
    program: Program = field(default_factory=lambda: Program({}, {}))
    evidence: tuple[ast.Statement, ...] = ()
    abbreviations: Abbreviations = field(default_factory=dict)
    implications: tuple[ast.Statement, ...] = ()
    """Each definition's body implies its head. Only the ranks of defaults need these."""

    def __repr__(self) -> str:
        return f"<KnowledgeBase: {len(self.rules)} rules, {len(self.queries)} queries>"

    @cached_property
    def rules(self) -> tuple[ast.Statement, ...]:
        """Every statement but the queries."""
        return tuple(statement for statement in self.statements if statement.kind != "query")

    @cached_property
    def queries(self) -> tuple[ast.Statement, ...]:
        """The `query` statements. Like the rules, each has a `name`, `kind` and `formula`."""
        return tuple(statement for statement in self.statements if statement.kind == "query")

    @cached_property
    def trainable(self) -> tuple[ast.Statement, ...]:
        """The rules that mention something learned."""
        return tuple(rule for rule in self.rules if not self.is_crisp(rule.formula))

    @cached_property
    def taught(self) -> frozenset[str]:
        """The statements that lessons brought. Those of format 1 are in the weights alone."""
        lessons = {n for n, layer in enumerate(self.layers) if n and layer.corrects}
        return frozenset(name for name, layer in self.layer_of.items() if layer in lessons)

    @cached_property
    def labelled(self) -> list[Symbol]:
        """The symbols that have labels in a column."""
        return [symbol for symbol in self.symbols.values() if symbol.source is not None]

    @cached_property
    def graphs(self) -> dict[str, list[str]]:
        """For each graph's domain, its relations."""
        found: dict[str, list[str]] = {}
        for symbol in (symbol for symbol in self.symbols.values() if symbol.in_graph):
            found.setdefault(symbol.domains[0], []).append(symbol.name)
        return found

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the individuals of one example."""
        return [
            n for sort in self.sorts.values() if sort.source == "inputs" for n in sort.individuals
        ]

    @property
    def checksums(self) -> dict[str, str]:
        """Of each file that it was read from."""
        return {
            name: sha256(text.encode()).hexdigest()
            for layer in self.layers
            for name, text in layer.files.items()
        }

    def domain_of(self, binding: ast.Binding) -> Domain:
        return self.domains[binding.domain or ast.IMPLICIT_DOMAIN]

    def argument_sorts(self, symbol: str) -> list[Sort]:
        """A real argument has an empty one."""
        return [
            self.sorts[self.domains[name].sort] if name in self.domains else Sort(name, "names", ())
            for name in self.symbols[symbol].domains
        ]

    def learned_atoms(self, tree: ast.Tree) -> Iterator[ast.Atom | ast.Apply]:
        for node in ast.walk(tree):
            if isinstance(node, ast.Atom | ast.Apply) and not self.symbols[node.symbol].fixed:
                yield node

    def learned_symbols(self, tree: ast.Tree) -> list[str]:
        """Those of its learned atoms, and all that the defined ones among them rest on."""
        names = dict.fromkeys(atom.symbol for atom in self.learned_atoms(tree))
        behind = self.program.behind(name for name in names if self.symbols[name].is_defined)
        return [*{**names, **dict.fromkeys(n for n in behind if not self.symbols[n].fixed)}]

    def is_crisp(self, tree: ast.Tree) -> bool:
        """Whether the data alone makes it true or false, or gives it a value."""
        return not any(
            not self.symbols[node.symbol].fixed
            if isinstance(node, ast.Atom | ast.Apply)
            else isinstance(node, ast.SmoothComparison)
            for node in ast.walk(tree)
        )

    def ground_atom(self, symbol: str, individuals: Individuals) -> ast.Atom:
        sorts = self.argument_sorts(symbol)
        return ast.Atom(
            symbol, tuple(s.constant(i) for s, i in zip(sorts, individuals, strict=True))
        )
