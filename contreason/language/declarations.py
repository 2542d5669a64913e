"""The statements of a file that introduce names, as the parser reads them."""

from __future__ import annotations

from dataclasses import dataclass

from contreason.language.syntax import Formula, Name, Node, Statement

Values = range | tuple[int | str, ...]


@dataclass(frozen=True)
class DomainDeclaration(Node):
    """At most one of `path`, `individuals` and `parent` is given.

    `features all` has `all_except`, which may be empty, in place of `features`.
    """

    name: str
    path: Name | None = None
    features: tuple[Name, ...] | None = None
    all_except: tuple[Name, ...] | None = None
    individuals: tuple[Name, ...] | None = None
    parent: Name | None = None
    condition: Formula | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class GraphDeclaration(Node):
    """Loading fills in `entities` from the file."""

    name: str
    path: Name
    entities: tuple[str, ...] = ()


@dataclass(frozen=True)
class SymbolDeclaration(Node):
    """A predicate, concept, label or function. A concept has `values`, and a function a `space`.

    `source` follows `from`: a fixed predicate's file, or the labels of a learned symbol. Several
    columns of a function's labels are a conjunction.
    """

    kind: str
    name: str
    domains: tuple[Name, ...] = ()
    values: Values | None = None
    hidden: tuple[int, ...] | None = None
    closed: bool = False
    fixed: bool = False
    source: Formula | None = None
    condition: Formula | None = None
    space: Name | None = None
    scale: float | None = None
    unit: str | None = None
    in_graph: bool = False
    tuples: tuple[tuple[str, ...], ...] = ()
    """The names of which a fixed predicate is true, where a graph has listed them."""


@dataclass(frozen=True)
class InputDeclaration(Node):
    names: tuple[Name, ...]
    domain: Name


@dataclass(frozen=True)
class Include(Node):
    path: str


@dataclass(frozen=True)
class Withdrawal(Node):
    """Takes back the earlier statement of this name."""

    name: str


Item = (
    DomainDeclaration
    | GraphDeclaration
    | SymbolDeclaration
    | InputDeclaration
    | Include
    | Withdrawal
    | Statement
)
