"""The individuals of one story: those that the knowledge lists, and then those that it names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from contreason.datasets.babi.wording import name_of, words_of
from contreason.diagnostics import InputError, listing
from contreason.knowledge.base import Domain, KnowledgeBase
from contreason.language import syntax as ast

MAX_NAMES = 50


class Cast:
    """`names` has the individuals of each sort, in order."""

    def __init__(self, background: KnowledgeBase) -> None:
        self._kb = background
        self.names = {name: list(sort.individuals) for name, sort in background.sorts.items()}
        self._ids = {
            sort: {name_of(words_of(name)): index for index, name in enumerate(names)}
            for sort, names in self.names.items()
        }
        # Rules about an open predicate are grounded on every tuple of names.
        symbols = (name for name, symbol in background.symbols.items() if not symbol.fixed)
        self._limited = {sort.name for name in symbols for sort in background.argument_sorts(name)}

    @property
    def sizes(self) -> dict[str, int]:
        return {sort: len(names) for sort, names in self.names.items()}

    def individual(self, domain: Domain, name: str) -> ast.Constant:
        """A new name joins its domain, unless that is a table or a part of another domain."""
        sort = self._kb.sorts[domain.sort]
        ids, names = self._ids[sort.name], self.names[sort.name]
        if not (domain.is_root and sort.source != "table"):
            if ids.get(name) not in domain.member_set:
                hint = f"it has {listing(names[index] for index in domain.members)}"
                raise InputError(f"'{name}' is not in the domain '{domain.name}'", None, hint)
        elif name not in ids:
            if sort.span and len(sort) and _is_number(names[0]) and not _is_number(name):
                hint = "a spelling can read a word as a number: two = 2"
                raise InputError(
                    f"'{sort.name}' is a domain of numbers, not of '{name}'", None, hint
                )
            if sort.name in self._limited and len(names) == len(sort) + MAX_NAMES:
                raise InputError(f"a story has at most {MAX_NAMES} names of one kind")
            ids[name] = len(names)
            names.append(name)
        return ast.Constant(names[ids[name]], sort.name, ids[name])

    def moment(self, domain: Domain, sentences: int) -> ast.Constant:
        """The earlier moments join the domain too, so that a definition can step back."""
        known = sentences
        while known > 1 and str(known - 1) not in self._ids[domain.sort]:
            known -= 1
        return [self.individual(domain, str(n)) for n in range(known, sentences + 1)][-1]

    def knowledge(self, sizes: Mapping[str, int]) -> KnowledgeBase:
        """The background, over the first so many names of each sort."""
        sorts, domains = dict(self._kb.sorts), dict(self._kb.domains)
        for name, size in sizes.items():
            if sorts[name].source != "table":
                names = tuple(self.names[name][:size])
                sorts[name] = replace(sorts[name], source="names", individuals=names)
                domains[name] = replace(domains[name], members=range(size))
        return replace(self._kb, sorts=sorts, domains=domains)


def _is_number(name: str) -> bool:
    return bool(re.fullmatch("0|-?[1-9][0-9]{0,99}", name))
