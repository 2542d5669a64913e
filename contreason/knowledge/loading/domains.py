"""Domain declarations to sorts and subdomains. A later layer may add individuals to a domain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from contreason.diagnostics import (
    Diagnostic,
    Faults,
    InputError,
    Span,
    listing,
    suggest,
    warning,
)
from contreason.knowledge.base import Domain
from contreason.knowledge.loading.rows.features import LABEL, WHERE, added_features, choose_features
from contreason.knowledge.loading.rows.taught_tables import (
    surprises,
    with_rows,
    with_taught,
    with_unseen_rows,
)
from contreason.knowledge.loading.rows.where import doubts_about, having_columns, meeting
from contreason.knowledge.loading.sources import Reader
from contreason.knowledge.sorts import Sort
from contreason.language import syntax as ast
from contreason.language.declarations import (
    DomainDeclaration,
    GraphDeclaration,
    InputDeclaration,
    Item,
    SymbolDeclaration,
)
from contreason.tables.conditions import columns_read
from contreason.tables.features import Feature
from contreason.tables.new_rows import Convention, far_values, ranges_of, settle_numbers, total_row
from contreason.tables.table import Table


class AlreadyReportedError(InputError):
    """Raised on using a name whose declaration failed, which would only repeat that error."""

    def __init__(self) -> None:
        super().__init__(())


class Domains:
    def __init__(self, faults: Faults, features: Mapping[str, Sequence[Feature]]) -> None:
        self.sorts: dict[str, Sort] = {}
        self.notes: list[Diagnostic] = []
        self.failed: set[str] = set()
        self.sorts_after: dict[Reader, dict[str, Sort]] = {}
        """As they were once each layer had been added."""
        self._faults, self._frozen_features = faults, features
        self._subsets: dict[str, DomainDeclaration] = {}
        self._domains: dict[str, Domain] = {}

    def add_layer(self, items: list[Item], reader: Reader) -> None:
        for graph in (item for item in items if isinstance(item, GraphDeclaration)):
            with self._faults:
                self._add_graph(graph)
        declared: dict[object, DomainDeclaration] = {}
        for item in (item for item in items if isinstance(item, DomainDeclaration)):
            # Another file may add a table's rows to a domain.
            place = (item.name, item.span.file) if item.path and item.span else item.name
            if declared.setdefault(place, item) != item:
                first = declared[place].span
                self._faults.add(f"'{item.name}' is already declared at {first}", item.span)
        self._subsets.update({d.name: d for d in declared.values() if d.parent})
        # Larger domains first, so that a list of known names is seen to be a subdomain.
        roots = [declaration for declaration in declared.values() if not declaration.parent]
        for declaration in sorted(roots, key=lambda d: (d.path is None, -len(d.individuals or ()))):
            self.failed.add(declaration.name)
            with self._faults:
                self._add_root(declaration, items, reader)
                self.failed.remove(declaration.name)
        for given in (item for item in items if isinstance(item, InputDeclaration)):
            with self._faults:
                self._add_input(given, reader)
        self.sorts_after[reader] = dict(self.sorts)

    def add_names(self, name: str, individuals: Sequence[str], span: Span | None = None) -> None:
        sort = self.sorts.get(name, Sort(name, "names", (), span=span))
        self.sorts[name] = replace(
            sort, individuals=tuple(dict.fromkeys([*sort.individuals, *individuals]))
        )

    def add_implicit(self, constants: Sequence[str]) -> None:
        listed = self.sorts.pop(ast.IMPLICIT_DOMAIN, None)
        self.add_names(ast.IMPLICIT_DOMAIN, [*constants, *(listed.individuals if listed else ())])

    @property
    def subdomain_names(self) -> set[str]:
        return set(self._subsets)

    def finish(self) -> dict[str, Domain]:
        for name, sort in self.sorts.items():
            self._domains[name] = Domain(name, name, range(len(sort)), sort.span)
        for name, declaration in self._subsets.items():
            with self._faults:
                if name in self.sorts:
                    raise InputError(f"'{name}' is already a root domain", declaration.span)
                self._subdomain(name, [])
        return self._domains

    @property
    def names(self) -> set[str]:
        """Of all that are declared, with or without a fault."""
        return {*self.sorts, *self._subsets, *self.failed}

    def get(self, name: str, span: Span | None) -> Domain:
        if name in self._domains:
            return self._domains[name]
        if name in self.failed or name in self._subsets:
            raise AlreadyReportedError
        hint = (
            suggest(name, [*self.sorts, *self._subsets]) or f"declare it: domain {name} = {{...}}"
        )
        raise InputError(f"unknown domain '{name}'", span, hint)

    def rows_where(self, domain: Domain, condition: ast.Formula) -> list[int]:
        """A table that lacks the columns adds no rows, as long as another table has them."""
        sort = self.sorts[domain.sort]
        if sort.source == "inputs":
            message = f"'{domain.name}' has no table for 'where' to read"
            raise InputError(message, condition.span)
        if not sort.tables:
            sort = replace(sort, tables=(Table.of(sort.name, ["name"], [*zip(sort.individuals)]),))
        usable, start = having_columns(sort, condition), 0
        for table in sort.tables:
            if left := int((~usable[start : (start := start + len(table))]).sum()):
                lacking = listing(
                    c for c in sorted(columns_read(condition)) if table.find(c) is None
                )
                rows = "none of its rows meets"
                if left < len(table):
                    rows = f"the {left:,} of its rows that no lesson gives one do not meet"
                message = f"'{table.file}' has no column {lacking}, so {rows} this"
                hint = "rules about the rest then cover them; to score rows only, use 'predict'"
                self.notes.append(warning(message, condition.span, hint))
        picked = meeting(sort, condition, usable).tolist()
        self.notes += doubts_about(sort, condition, usable)
        return [index for index in domain.members if picked[index]]

    def _add_root(self, declaration: DomainDeclaration, items: list[Item], reader: Reader) -> None:
        name = declaration.name
        listed = declaration.individuals is not None
        source = "table" if declaration.path else "names" if listed else "inputs"
        if name in self.sorts and self.sorts[name].source != source:
            message = f"'{name}' cannot mix rows, listed names and inputs"
            raise InputError(
                message, declaration.span, f"it is declared at {self.sorts[name].span}"
            )
        if declaration.path:
            table = reader.table(declaration.path).with_decimal(declaration.decimal)
            self._add_table(declaration, table, items, reader)
        elif declaration.individuals is None:
            self.sorts.setdefault(name, Sort(name, "inputs", (), span=declaration.span))
        elif name in self._subsets or (name not in self.sorts and self._owner(declaration)):
            earlier = self._subsets.get(name, declaration).individuals or ()
            self._subsets[name] = replace(
                declaration, individuals=earlier + declaration.individuals
            )
        else:
            self.add_names(name, [n.text for n in declaration.individuals], declaration.span)

    def _add_graph(self, graph: GraphDeclaration) -> None:
        if not graph.entities:
            self.failed.add(graph.name)
            raise AlreadyReportedError
        if graph.name in self.sorts and not self.sorts[graph.name].is_graph:
            self.failed.add(graph.name)
            message = f"'{graph.name}' is already a domain, and a lesson cannot make it a graph"
            raise InputError(message, graph.span, "train the files anew as one")
        self.add_names(graph.name, graph.entities, graph.span)
        self.sorts[graph.name] = replace(self.sorts[graph.name], is_graph=True)

    def _owner(self, declaration: DomainDeclaration) -> Sort | None:
        """The sort that already has all the listed names. Numbers belong to no one sort."""
        names = [name.text for name in declaration.individuals or ()]
        if all(name.lstrip("-").isdigit() for name in names):
            return None
        owners = (s for s in self.sorts.values() if all(name in s.rows_named for name in names))
        return next(owners, None)

    def _add_input(self, declaration: InputDeclaration, reader: Reader) -> None:
        domain = declaration.domain
        if domain.text in self._subsets and reader.is_new:
            hint = "put the inputs in a domain that is declared with no source"
            raise InputError(
                f"'{domain.text}' is a subdomain, so it takes no inputs", domain.span, hint
            )
        if domain.text not in self.sorts:
            self.get(domain.text, domain.span)
        if self.sorts[domain.text].source != "inputs":
            hint = f"write 'domain {domain.text}' with no source"
            raise InputError(f"'{domain.text}' has its own individuals", domain.span, hint)
        self.add_names(domain.text, [name.text for name in declaration.names])

    def _add_table(
        self, declaration: DomainDeclaration, table: Table, items: list[Item], reader: Reader
    ) -> None:
        name, span = declaration.name, declaration.span
        reserved, frozen = self._reserved_columns(name, items), self._frozen_features.get(name)
        if (sort := self.sorts.get(name)) is None:
            features, left_out = choose_features(declaration, table, reserved, self.notes)
            if frozen is not None:
                features = [feature for feature in frozen if table.find(feature.title) is not None]
            sort = Sort(name, "table", (), tuple(features), span=span, left_out=left_out)
            self.sorts[name] = with_rows(sort, table, span)
        else:
            table = settle_numbers(table, Convention.of(sort.tables[0]), strict=reader.is_new)
            grown = self._with_further_table(sort, declaration, table, reserved, reader)
            self.sorts[name] = grown
            for added in grown.tables[len(sort.tables) :] if reader.is_new else ():
                ranges = ranges_of(sort.encoding, sort.columns).items()
                shared = {title: ends for title, ends in ranges if added.find(title) is not None}
                self.notes += far_values(shared, added)
            self.notes += surprises(sort, grown, span) if reader.is_new else ()
        self.notes += total_row(table)

    def _with_further_table(
        self,
        sort: Sort,
        declaration: DomainDeclaration,
        table: Table,
        reserved: Mapping[str, str],
        reader: Reader,
    ) -> Sort:
        """The tables of the first file, and folders of images, only add rows."""
        if not (self.sorts_after and reader.corrects) or table.lists_images:
            return with_unseen_rows(sort, table, declaration.span)
        frozen = self._frozen_features.get(sort.name)
        if frozen is None or reader.is_new:
            added = added_features(declaration, sort, table, reserved, self.notes)
        else:
            added = [
                f for f in frozen if table.find(f.title) is not None and not sort.find(f.title)
            ]
        return with_taught(sort, table, added, declaration.span)

    def _reserved_columns(self, sort: str, items: list[Item]) -> dict[str, str]:
        """Those that hold labels or that a `where` reads, with the reason."""
        columns: dict[str, str] = {}
        for item in items:
            is_learned = isinstance(item, SymbolDeclaration) and not item.fixed
            if (condition := getattr(item, "source" if is_learned else "condition", None)) is None:
                continue
            parents = getattr(item, "domains", None) or [getattr(item, "parent", None)]
            name, seen = parents[0] and parents[0].text, set()
            while name in self._subsets and name not in seen:
                seen.add(name)
                parent = self._subsets[name].parent
                name = parent.text if parent else sort
            if name == sort:
                read = dict.fromkeys(columns_read(condition), LABEL if is_learned else WHERE)
                columns = columns | read if is_learned else read | columns
        return columns

    def _subdomain(self, name: str, chain: list[str]) -> Domain:
        if name in self._domains:
            return self._domains[name]
        declaration = self._subsets[name]
        if name in chain:
            raise InputError(f"'{name}' is defined in terms of itself", declaration.span)
        members: Sequence[int]
        conditions: tuple[ast.Formula, ...] = ()
        if declaration.parent is None:
            sort = self._owner(declaration)
            if sort is None:
                raise InputError(f"the members of '{name}' are not of one domain", declaration.span)
            names = declaration.individuals or ()
            members = sorted({row for n in names for row in sort.rows_named[n.text]})
        else:
            if declaration.parent.text in self._subsets:
                self._subdomain(declaration.parent.text, [*chain, name])
            parent = self.get(declaration.parent.text, declaration.parent.span)
            sort, members, conditions = self.sorts[parent.sort], parent.members, parent.conditions
            if declaration.condition is not None:
                conditions += (declaration.condition,)
                members = self.rows_where(parent, declaration.condition)
        if not members and sort.source != "inputs":
            message = f"the subdomain '{name}' is empty, so rules about it teach nothing"
            self.notes.append(warning(message, declaration.span))
        self._domains[name] = Domain(
            name,
            sort.name,
            tuple(members),
            declaration.span,
            declaration.parent is None,
            conditions,
        )
        return self._domains[name]
