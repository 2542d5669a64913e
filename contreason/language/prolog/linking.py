"""What only a whole program shows: a name's arities, negated heads, and unknown predicates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from contreason.diagnostics import Faults, suggest
from contreason.language import syntax as ast
from contreason.language.declarations import Item, SymbolDeclaration
from contreason.language.prolog.goals import CALL, CUT
from contreason.language.prolog.meta_calls import call_rules, cut_rules

AGAINST = " (against)"
"""Ends the symbol of a negated head."""
UNKNOWN = "unknown"
"""The test that raises an error: its arguments are the message and the hint."""

_FOR = " (for)"
_MOST_HINTS = 20
_Key = tuple[str, int]


@dataclass(frozen=True)
class UnknownFails:
    """`:- unknown(fail).`, or with one predicate's name and arity, `:- dynamic`."""

    only: _Key | None = None


def linked(layers: Sequence[Sequence[Item | UnknownFails]], faults: Faults) -> list[list[Item]]:
    """The layers with all that their `.pl` files leave unsaid."""
    found = [[item for item in items if not isinstance(item, UnknownFails)] for items in layers]
    if not any(isinstance(item, ast.Statement) and item.is_prolog for item in chain(*found)):
        return found
    failing = {item.only for item in chain(*layers) if isinstance(item, UnknownFails)}
    found = _with_negated_heads(found)
    declared = {item.name for item in chain(*found) if isinstance(item, SymbolDeclaration)}
    uses: dict[_Key, tuple[int, ast.Atom]] = {}
    known: set[_Key] = set()
    constants: dict[str, ast.Node] = {}
    for number, statement in _statements(found):
        for node in ast.walk(statement.formula):
            if isinstance(node, ast.Atom):
                uses.setdefault(_key(node), (number, node))
                known.update(() if statement.is_prolog else [_key(node)])
            elif isinstance(node, ast.Value) and statement.is_prolog:
                constants.setdefault(str(node.value), node)
            elif isinstance(node, ast.Comparison) and node.operator == "compare":
                signs = ("'<'", "'='", "'>'") if isinstance(node.left, ast.Variable) else ()
                constants |= dict.fromkeys(signs, node)
        if isinstance(statement, ast.Definition):
            known.update(map(_key, statement.heads))
            constants |= dict.fromkeys(chain.from_iterable(statement.rows), statement)
    _refuse_two_spellings(constants, faults)
    _refuse_two_spellings({name: atom for (name, _), (_, atom) in uses.items()}, faults)
    hinted = count()
    for key, (number, atom) in uses.items():
        if key in known or key[0] in declared:
            continue
        with faults:
            if key[0] == CALL and key[1]:
                rules = call_rules(_general(atom), constants, known, fails=None in failing)
            elif key[0].endswith(CUT):
                definitions = (s for s in chain(*found) if isinstance(s, ast.Definition))
                rules = cut_rules(_general(atom), definitions)
            else:
                fails = not failing.isdisjoint((None, (key[0].removesuffix(_FOR), key[1])))
                # Looking for a similar name costs as much as there are names.
                names = known if not fails and next(hinted) < _MOST_HINTS else set()
                body = ast.Truth(False) if fails else _unknown(atom, names)
                rules = iter([(_general(atom), body)])
            found[number] += [_added(*rule) for rule in rules]
    arities = Counter(name for name, _ in uses if name not in declared)
    if max(arities.values(), default=0) == 1:
        return found

    def with_arity(node: ast.Tree) -> ast.Tree | None:
        is_shared = isinstance(node, ast.Atom) and arities[node.symbol] > 1
        return replace(node, symbol="{}/{}".format(*_key(node))) if is_shared else None  # type: ignore[arg-type]

    return _changed(found, lambda s: replace(s, formula=ast.rewrite(s.formula, with_arity)))


def _key(atom: ast.Atom) -> _Key:
    return atom.symbol, len(atom.arguments)


def _statements(layers: list[list[Item]]) -> Iterator[tuple[int, ast.Statement]]:
    for number, items in enumerate(layers):
        yield from ((number, item) for item in items if isinstance(item, ast.Statement))


def _changed(
    layers: list[list[Item]], change: Callable[[ast.Statement], ast.Statement]
) -> list[list[Item]]:
    return [[change(i) if isinstance(i, ast.Statement) else i for i in items] for items in layers]


def _with_negated_heads(layers: list[list[Item]]) -> list[list[Item]]:
    """Such an atom holds if something derives it, and nothing derives its negation."""
    negated = {
        (head.symbol.removesuffix(AGAINST), len(head.arguments)): (number, head)
        for number, statement in _statements(layers)
        for head in (statement.heads if isinstance(statement, ast.Definition) else ())
        if statement.is_prolog and head.symbol.endswith(AGAINST)
    }

    def in_favour(statement: ast.Statement) -> ast.Statement:
        if not isinstance(statement, ast.Definition):
            return statement
        heads = (_in_favour(head) if _key(head) in negated else head for head in statement.heads)
        formula = ast.Connective("->", (statement.body, ast.disjunction(*heads)))
        return replace(statement, formula=formula)

    layers = _changed(layers, in_favour) if negated else layers
    for (name, _), (number, head) in negated.items():
        atom = _general(replace(head, symbol=name))
        against = ast.Not(replace(atom, symbol=head.symbol), span=head.span)
        layers[number].append(_added(atom, ast.conjunction(_in_favour(atom), against)))
    return layers


def _in_favour(atom: ast.Atom) -> ast.Atom:
    return replace(atom, symbol=atom.symbol + _FOR)


def _unknown(use: ast.Atom, known: set[_Key]) -> ast.Formula:
    """ProbLog minds an unknown predicate only when it is called."""
    name, arity = _key(use)
    message = f"no clause defines {name.removesuffix(_FOR)}/{arity}"
    hint = suggest(f"{name}/{arity}", (f"{n}/{a}" for n, a in known if "#" not in n))
    hint = hint or "if it is to be false, add the line ':- unknown(fail).'"
    return ast.Comparison(
        UNKNOWN, ast.Value(message), ast.Vector((ast.Value(hint),)), span=use.span
    )


def _general(atom: ast.Atom) -> ast.Atom:
    variables = (ast.Variable(f"X{n}", span=atom.span) for n in range(1, len(atom.arguments) + 1))
    return replace(atom, arguments=tuple(variables))


def _added(head: ast.Atom, body: ast.Formula) -> ast.Definition:
    name = f"define_{head.span.line if head.span else 0}"
    return ast.definition([head], body, name=name, unnamed=True, is_prolog=True, span=head.span)


def _refuse_two_spellings(names: dict[str, ast.Node], faults: Faults) -> None:
    """ProbLog takes `'a'` for `a` in some places, and not in others."""
    for name, node in names.items():
        if name.startswith("'") and (bare := name[1:-1]) in names:
            message = (
                f"this is written both as {name} and as {bare}, which ProbLog half tells apart"
            )
            is_sign = isinstance(node, ast.Comparison)
            hint = f"compare gives {name}, so write the quotes" if is_sign else "write it one way"
            faults.add(message, node.span, hint)
