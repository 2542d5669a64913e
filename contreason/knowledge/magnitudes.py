"""How large each function's values and real arguments are, as far as labels and rules show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from contreason.knowledge.base import KnowledgeBase, Symbol, width_of
from contreason.knowledge.crisp import Crisp
from contreason.knowledge.relations import Ids
from contreason.knowledge.split import HeldOut
from contreason.language import syntax as ast
from contreason.language.arithmetic import calculated

_DRAWS = 1024
Numbers = NDArray[np.float64]


class Magnitude(NamedTuple):
    """The mean and the standard deviation of each number of a vector."""

    centre: Numbers
    spread: Numbers

    @classmethod
    def of(cls, samples: list[Numbers], width: int) -> Magnitude:
        """Of (cases, width). Without any they are 0 and 1, and a lone value is its own spread."""
        finite = [some[np.isfinite(some).all(1)] for some in samples if some.shape[1] == width]
        if not (finite := [some for some in finite if len(some)]):
            return cls(np.zeros(width), np.ones(width))
        centre = np.mean([some.mean(0) for some in finite], 0)
        spread = np.sqrt(np.mean([np.square(some - centre).mean(0) for some in finite], 0))
        is_lone = spread <= 1e-12 * np.abs(centre)
        return cls(centre, np.where(is_lone, np.where(centre == 0, 1, np.abs(centre)), spread))


def magnitudes(kb: KnowledgeBase, held_out: HeldOut) -> dict[tuple[str, int | None], Magnitude]:
    """For each function, under `None`, and for each real argument, under its place.

    A function has that of its training labels. Without labels, it has that of the terms that rules
    equate it with, or else that they bound it by. An argument has that of the terms that
    rules put there.
    """
    symbols = [symbol for symbol in kb.symbols.values() if symbol.is_real]
    if not symbols:
        return {}
    found: dict[tuple[str, int | None], Magnitude] = {}
    for symbol in (symbol for symbol in symbols if symbol.targets is not None):
        rows = np.delete(np.asarray(symbol.targets), list(held_out.get(_sort(kb, symbol), ())), 0)
        found[symbol.name, None] = Magnitude.of([rows], symbol.width or 1)
    sampler, uses = _Sampler(kb, held_out, found), _uses(kb)
    waiting = [s for s in symbols if s.width and s.targets is None]
    # A function may take its size from another, which takes it from the data.
    while ready := {s.name: x for s in waiting if (x := sampler.all(uses.get((s.name, None), [])))}:
        found |= {(n, None): Magnitude.of(x, kb.symbols[n].width or 1) for n, x in ready.items()}
        waiting = [symbol for symbol in waiting if symbol.name not in ready]
    found |= {(s.name, None): Magnitude.of([], s.width or 1) for s in waiting}
    for symbol in symbols:
        for place, domain in enumerate(symbol.domains):
            if width := width_of(domain):
                samples = sampler.all(uses.get((symbol.name, place), []))
                found[symbol.name, place] = Magnitude.of(samples, width)
    return found


def _sort(kb: KnowledgeBase, symbol: Symbol) -> str:
    return kb.argument_sorts(symbol.name)[0].name


def _uses(kb: KnowledgeBase) -> dict[tuple[str, int | None], list[ast.Term]]:
    uses: dict[tuple[str, int | None], list[ast.Term]] = {}
    bounds = dict(uses)
    for node in (node for rule in kb.trainable for node in ast.walk(rule.formula)):
        is_bound = isinstance(node, ast.Comparison) and node.operator[0] in "<>"
        for key, term in _beside(node):
            (bounds if is_bound else uses).setdefault(key, []).append(term)
    return bounds | {
        key: terms
        for key, terms in uses.items()
        if any(a.symbol != key[0] for t in terms for a in kb.learned_atoms(t))
        or any(map(kb.is_crisp, terms))
    }


def _beside(node: ast.Tree) -> Iterator[tuple[tuple[str, int | None], ast.Term]]:
    match node:
        case ast.Apply(symbol, arguments):
            yield from (((symbol, place), term) for place, term in enumerate(arguments))
        case (
            ast.SmoothComparison(_, left, right)
            | ast.Arithmetic("-", left, right)
            | ast.Call("distance", (left, right))
        ):
            pairs = ((left, right), (right, left))
            yield from (((a.symbol, None), b) for a, b in pairs if isinstance(a, ast.Apply))


class _UnknownError(Exception):
    pass


class _Sampler:
    """Typical values of terms: on training rows, and with functions of a known size at random."""

    def __init__(
        self,
        kb: KnowledgeBase,
        held_out: HeldOut,
        known: Mapping[tuple[str, int | None], Magnitude],
    ) -> None:
        self._kb, self._crisp, self._held_out, self._known = kb, Crisp(kb), held_out, known
        self._generator = np.random.default_rng(0)
        self._rows: dict[str, Ids] = {}

    def all(self, terms: list[ast.Term]) -> list[Numbers]:
        samples = []
        for term in dict.fromkeys(terms):
            try:
                value = calculated(term, self._leaf)
            except _UnknownError:
                continue
            parts = np.broadcast_arrays(*(value if isinstance(value, tuple) else [value]))
            samples.append(np.stack(parts, -1).astype(float).reshape(-1, len(parts)))
        return samples

    def _leaf(self, term: ast.Term) -> Any:
        match term:
            case ast.Value():
                return term.value
            case ast.Column() | ast.Numeral() if len(rows := self._drawn(term.sort)):
                return self._crisp.value(term, dict.fromkeys(ast.free_variables(term), rows))
            case ast.Apply(symbol) if (symbol, None) in self._known:
                sizes = zip(*self._known[symbol, None], strict=True)
                return tuple(self._generator.normal(*size, _DRAWS) for size in sizes)
        raise _UnknownError

    def _drawn(self, sort: str) -> Ids:
        if sort not in self._rows:
            rows = np.delete(
                np.arange(len(self._kb.sorts[sort])), list(self._held_out.get(sort, ()))
            )
            self._rows[sort] = rows[np.arange(_DRAWS) * len(rows) // _DRAWS] if len(rows) else rows
        return self._rows[sort]
