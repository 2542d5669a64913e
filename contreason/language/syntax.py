"""The immutable syntax tree. Positions take no part in equality.

The parser leaves each bare word in a term as a `Name`. Loading a knowledge base replaces every
`Name` with a `Variable`, `Constant`, `Value` or `Apply`, tells columns from concepts, and gives
every `Binding` its domain.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar, cast

from contreason.diagnostics import Span

IMPLICIT_DOMAIN = "Individual"
"""The domain of the constants in a file that declares none."""


@dataclass(frozen=True)
class Node:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Name(Node):
    text: str
    element: Element | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Element(Node):
    """`a[i + 1]`. Once its indices are numbers it becomes a `Name`, which keeps it for printing."""

    array: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Variable(Node):
    name: str


@dataclass(frozen=True)
class Constant(Node):
    """An individual: row `index` of the root domain `sort`."""

    name: str
    sort: str
    index: int
    stands_for: str | None = field(default=None, compare=False, repr=False, kw_only=True)
    element: Element | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Value(Node):
    """A number, or a named value of a concept or label. It may stand for a variable of `Each`."""

    value: int | float | str
    stands_for: str | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Apply(Node):
    """A concept or function of its arguments, or a label, which has none."""

    symbol: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Column(Node):
    """The cell of one row of the root domain `sort`, read as a value of `type`."""

    name: str
    arguments: tuple[Term]
    sort: str
    type: Literal["number", "date", "category", "truth"]


@dataclass(frozen=True)
class FunctionValue(Column):
    """A function of one row once its value is decided, which rules then read as they do a cell."""


@dataclass(frozen=True)
class Numeral(Node):
    """The number that names an individual of the root domain `sort`."""

    term: Term
    sort: str


@dataclass(frozen=True)
class Arithmetic(Node):
    operator: str
    left: Term
    right: Term


@dataclass(frozen=True)
class Call(Node):
    """A built-in function: `abs`, `min`, `max` or `distance`."""

    function: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Vector(Node):
    """`(a, b)`."""

    arguments: tuple[Term, ...]


@dataclass(frozen=True)
class Point(Node):
    """An individual as a vector: the columns in `arguments`, or else its row of a tensor."""

    term: Term
    sort: str
    arguments: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Target(Node):
    """A row's label for the function `symbol`."""

    symbol: str
    arguments: tuple[Term]


@dataclass(frozen=True)
class Truth(Node):
    value: bool


@dataclass(frozen=True)
class Atom(Node):
    symbol: str
    arguments: tuple[Term, ...] = ()


@dataclass(frozen=True)
class AnswerAtom(Atom):
    """An answer to a `.pl` file's query, whose arguments are `asked`.

    A call with the answer's own arguments might derive it otherwise, as after `var(X)`.
    """

    asked: tuple[Term, ...] = ()
    is_sure: bool = False


@dataclass(frozen=True)
class Comparison(Node):
    operator: str
    left: Term
    right: Term


@dataclass(frozen=True)
class SmoothComparison(Comparison):
    """One of learned reals, or `~=`. Its truth is a degree, and logic takes it for an atom."""


@dataclass(frozen=True)
class RealAtom(Node):
    """A predicate with real numbers among its arguments. `term` gives its logit."""

    term: Apply


@dataclass(frozen=True)
class Member(Node):
    """`x in Penguin`."""

    term: Term
    domain: str


@dataclass(frozen=True)
class Missing(Node):
    """`missing(Age(x))`."""

    term: Column


@dataclass(frozen=True)
class Not(Node):
    operand: Formula


@dataclass(frozen=True)
class Connective(Node):
    """`->` and `<->` have two operands; `and`, `or` and `xor` have two or more."""

    operator: str
    operands: tuple[Formula, ...]


class Exponent(NamedTuple):
    """The `p` of a quantifier's mean, which moves from `start` to `end` over training."""

    start: float
    end: float

    def at(self, progress: float) -> float:
        return self.start + (self.end - self.start) * progress


@dataclass(frozen=True)
class Binding(Node):
    """A variable over the individuals of a `domain`, or over some `values`."""

    name: str
    domain: str | None = None
    values: range | tuple[int | float | str, ...] | None = None


@dataclass(frozen=True)
class Quantified(Node):
    quantifier: Literal["forall", "exists"]
    bindings: tuple[Binding, ...]
    body: Formula
    guard: Formula | None = None
    p: Exponent | None = None
    reaches_past_brackets: bool = field(default=False, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Aggregate(Node):
    """`sum` of `term` over the cases in which `guard` and `body` hold. `count` has no `term`."""

    bindings: tuple[Binding, ...]
    body: Formula
    guard: Formula | None = None
    term: Term | None = None

    @property
    def cases(self) -> Quantified:
        return Quantified("exists", self.bindings, self.body, self.guard, span=self.span)


@dataclass(frozen=True)
class Each(Connective):
    """A quantifier over values, written out: `and` for `forall`, and `or` for `exists`.

    Logic takes it for the connective, and Real Logic for the quantifier. `where` has already
    chosen the operands.
    """

    bindings: tuple[Binding, ...]
    where: Formula | None = None
    p: Exponent | None = None


@dataclass(frozen=True)
class Unfolded(Connective):
    """A defined atom, written out as the `or` of its bodies."""

    symbol: str
    arguments: tuple[Term, ...]

    @property
    def atom(self) -> Atom:
        return Atom(self.symbol, self.arguments, span=self.span)


@dataclass(frozen=True)
class Series(Node):
    """A `count` or `sum` over values, written out as the `arguments` that it adds up."""

    arguments: tuple[Term, ...]
    bindings: tuple[Binding, ...]
    where: Formula | None = None


Binder = Quantified | Aggregate
Smooth = SmoothComparison | RealAtom
Term = (
    Name | Variable | Constant | Value | Apply | Column | Numeral | Arithmetic
    | Call | Vector | Point | Target | Aggregate | Series | Element
)  # fmt: skip
Formula = Truth | Atom | RealAtom | Comparison | Member | Missing | Not | Connective | Quantified
Tree = Term | Formula
AnyTree = TypeVar("AnyTree", bound=Tree)


@dataclass(frozen=True)
class Statement(Node):
    """A `fact`, `rule`, `default`, `query` or `evidence`; or what a `closed` predicate adds."""

    kind: str
    name: str
    formula: Formula
    probability: float | None = None
    weight: float = 1.0
    p: Exponent | None = None
    unnamed: bool = field(default=False, compare=False)
    is_label: bool = False
    """Whether it is a fact that a column of labels states."""
    is_listing: bool = False
    """Whether it is a fact that a graph's file states: the triples of one relation."""
    is_prolog: bool = False
    """Whether it is from a `.pl` file. Its goals then run in their order, and its variables stand
    for whatever is derived."""


@dataclass(frozen=True)
class LearnedChance(Value):
    """`?::`. Its `value` is where learning starts."""


@dataclass(frozen=True)
class Definition(Statement):
    """`formula` is `body -> heads`. Each head has one of the `chances`, unless there are none.

    Ground facts of one predicate may be listed together: `rows` then has the arguments of each,
    and `row_chances` its chance, unless all are certain. `formula` is that of the first.
    """

    chances: tuple[Term, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    row_chances: tuple[float, ...] = ()
    row_lines: tuple[int, ...] = field(default=(), compare=False)

    @property
    def body(self) -> Formula:
        return cast("Connective", self.formula).operands[0]

    @property
    def heads(self) -> tuple[Atom, ...]:
        heads = cast("Connective", self.formula).operands[1]
        return (heads,) if isinstance(heads, Atom) else cast("tuple[Atom, ...]", children(heads))


def definition(heads: Sequence[Atom], body: Formula, **fields: Any) -> Definition:
    formula = Connective("->", (body, disjunction(*heads)))
    return Definition("define", formula=formula, **fields)


def query(formula: Formula) -> Statement:
    return Statement("query", "formula", formula)


def children(tree: Tree) -> tuple[Tree, ...]:
    match tree:
        case Variable() | Constant():
            return ()
        case Atom() | Apply() | Column() | Call() | Vector() | Target() | Series() | Element():
            return tree.arguments
        case Connective():
            return tree.operands
        case Not():
            return (tree.operand,)
        case Comparison() | Arithmetic():
            return (tree.left, tree.right)
        case Member() | Missing() | Numeral() | RealAtom():
            return (tree.term,)
        case Point():
            return (tree.term, *tree.arguments)
        case Aggregate():
            return tuple(part for part in (tree.guard, tree.body, tree.term) if part is not None)
        case Quantified():
            return (tree.body,) if tree.guard is None else (tree.guard, tree.body)
    return ()


def walk(tree: Tree) -> Iterator[Tree]:
    """Every node of `tree`, in reading order."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def terms_in(tree: Tree) -> Iterator[Tree]:
    """As `walk`, but without what is inside a `count` or `sum`."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending += () if isinstance(node, Aggregate) else reversed(children(node))


def rewrite(tree: AnyTree, change: Callable[[Tree], Tree | None]) -> AnyTree:
    """`tree` with each outermost node for which `change` gives a replacement replaced."""
    if (changed := change(tree)) is not None:
        return changed  # type: ignore[return-value]
    fields: dict[str, object] = {}
    for name, part in vars(tree).items():
        if name in ("arguments", "operands"):
            fields[name] = tuple(rewrite(child, change) for child in part)
        elif isinstance(part, Tree):
            fields[name] = rewrite(part, change)
    return replace(tree, **fields) if fields else tree  # type: ignore[arg-type]


def substitute(tree: AnyTree, terms: Mapping[str, Term]) -> AnyTree:
    """`tree` with `terms` in place of its free variables. Bound ones are renamed apart."""

    def change(node: Tree) -> Tree | None:
        if isinstance(node, Variable):
            return terms.get(node.name, node)
        if not isinstance(node, Binder):
            return None
        taken = {name for term in terms.values() for name in free_variables(term)}
        taken.update(free_variables(node))
        inner, bindings = dict(terms), []
        for binding in node.bindings:
            taken.add(name := fresh_name(binding.name, taken, "'"))
            inner[binding.name] = Variable(name)
            bindings.append(replace(binding, name=name))
        guard = None if node.guard is None else substitute(node.guard, inner)
        body = substitute(node.body, inner)
        if isinstance(node, Aggregate) and node.term is not None:
            node = replace(node, term=substitute(node.term, inner))
        return replace(node, bindings=tuple(bindings), body=body, guard=guard)

    return rewrite(tree, change)


def fresh_name(name: str, taken: Container[str], mark: str = "_") -> str:
    while name in taken:
        name += mark
    return name


def free_variables(tree: Tree) -> list[str]:
    if isinstance(tree, Variable):
        return [tree.name]
    bound = {binding.name for binding in tree.bindings} if isinstance(tree, Binder) else ()
    inner = (name for child in children(tree) for name in free_variables(child))
    return list(dict.fromkeys(name for name in inner if name not in bound))


_TRUE, _FALSE = Truth(True), Truth(False)


def conjunction(*operands: Formula | None) -> Formula:
    """`None`, as for an absent guard, counts as true."""
    return _joined("and", operands, _TRUE)


def disjunction(*operands: Formula) -> Formula:
    return _joined("or", operands, _FALSE)


def negation(formula: Formula) -> Formula:
    return formula.operand if isinstance(formula, Not) else Not(formula)


def _joined(operator: str, operands: tuple[Formula | None, ...], neutral: Truth) -> Formula:
    kept = [part for part in operands if part and (type(part) is not Truth or part != neutral)]
    if len(kept) > 1:
        return Connective(operator, tuple(kept))
    return kept[0] if kept else neutral
