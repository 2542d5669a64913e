"""Warnings for files that read as logic programs, but may not mean what those do."""

from __future__ import annotations

from collections.abc import Iterator

from contreason.diagnostics import Diagnostic, suggest, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.definitions.recursion import components
from contreason.knowledge.row_rules import picked_domains
from contreason.knowledge.shapes import concluded, is_fact, shape_of, signed_atoms
from contreason.language import syntax as ast


def definition_pitfalls(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    yield from _named_like_keywords(kb)
    yield from _closed_like_defined(kb)
    yield from _open_in_bodies(kb)
    yield from facts_about_the_derived(kb)
    yield from _undecided_on_new_rows(kb)


def facts_about_the_derived(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    """Where no network or learned chance is behind the atom, such a fact has nothing to teach."""
    learned = {
        h.symbol
        for d in kb.definitions
        for h in d.heads
        for c in d.chances
        if isinstance(c, ast.LearnedChance)
    }
    for rule in (rule for rule in kb.rules if kb.definitions and not rule.is_label):
        conclusion = shape_of(rule.formula).conclusion
        if not isinstance(conclusion, ast.Atom | ast.Unfolded):
            continue
        behind = kb.program.behind([conclusion.symbol])
        is_taught = any(name in learned or kb.symbols[name].is_learned for name in behind)
        if kb.symbols[conclusion.symbol].is_defined and not is_taught:
            message = f"'{conclusion.symbol}' is defined, so this {rule.kind} derives nothing of it"
            hint = "to make it true, write 'define'; to observe it, write 'evidence'"
            yield warning(message, rule.span, hint)


def unfitted_chances(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    chances = [c for d in kb.definitions for c in d.chances if isinstance(c, ast.LearnedChance)]
    if chances:
        message = (
            f"this chance is not fitted, so 'ask' uses its starting value, {chances[0].value:.3g}"
        )
        message += f"; the file has {len(chances) - 1:,} more like it" * (len(chances) > 1)
        hint = "fit it to a table of cases: contreason fit FILE CASES --out FITTED"
        yield warning(message, chances[0].span, hint)


def _named_like_keywords(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    """`query: a` is a query, but these two words are newer, and may still name a rule."""
    for rule in (rule for rule in kb.rules if rule.name in ("define", "evidence")):
        if rule.span and rule.span.text.lstrip().startswith(rule.name):
            message = f"with a colon, '{rule.name}' only names this {rule.kind}"
            yield warning(message, rule.span, f"for a '{rule.name}' statement, drop the colon")


def _closed_like_defined(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    """Classical rules run backwards too, so a closed predicate may be made true to obey one."""
    closed = [symbol for symbol in kb.symbols.values() if symbol.closed]
    reads: dict[str, set[str]] = {name: set() for name in kb.symbols}
    negated = set()
    for rule in (rule for rule in kb.trainable if closed and rule.kind == "rule"):
        shape = shape_of(rule.formula)
        premises = list(signed_atoms(shape.antecedent))
        negated |= {atom.symbol for atom, sign in premises if not sign}
        for head in (atom for atom, sign in signed_atoms(shape.conclusion) if sign):
            reads[head.symbol] |= {atom.symbol for atom, _ in premises}
    groups = components([symbol.name for symbol in closed], reads.__getitem__)
    recursive = {name for group in groups for name in group if reads[name].intersection(group)}
    for symbol in (symbol for symbol in closed if symbol.name in recursive | negated):
        use = "recursively" if symbol.name in recursive else "under 'not'"
        message = f"the closed predicate '{symbol.name}' is used {use}"
        message += ", where it may be true without a derivation"
        hint = "for 'true exactly when derived', write its facts and rules as: define head if body"
        yield Diagnostic(message, symbol.span, hint, "note")


def _undecided_on_new_rows(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    heads = {head.symbol: head for d in reversed(kb.definitions) for head in d.heads}
    for name, head in reversed(heads.items()):
        if len(head.arguments) == 1 and kb.argument_sorts(name)[0].is_observed:
            for domain in picked_domains(kb, head)[:1]:
                message = f"'{name}' gets no decisions: no new row is in the subdomain '{domain}'"
                hint = "test the column in the body, or in a 'fixed predicate ... where'"
                yield Diagnostic(message, head.span, hint, "note")


def _open_in_bodies(kb: KnowledgeBase) -> Iterator[Diagnostic]:
    """A predicate without features that only facts speak of is unknown wherever they do not."""
    atoms = (n for d in kb.definitions for n in ast.walk(d.body) if isinstance(n, ast.Atom))
    uses = {atom.symbol: atom for atom in atoms if atom.symbol in kb.symbols}
    taught = {n for r in kb.trainable if uses and not is_fact(kb, r) for n in concluded(kb, r)}
    stated = {name for rule in kb.trainable if uses for name in concluded(kb, rule)}
    for name, atom in uses.items():
        symbol, sorts = kb.symbols[name], kb.argument_sorts(name)
        is_settled = symbol.fixed or symbol.is_defined or symbol.in_graph or name in taught
        if is_settled or any(sort.source != "names" for sort in sorts):
            continue
        if name not in stated:
            hint = suggest(name, kb.program.clauses) or "a network may learn it"
            yield warning(f"nothing defines or states '{name}', so it is unknown", atom.span, hint)
        elif sorts:
            message = (
                f"'{name}' is not defined, so where no fact states it, it is unknown, not false"
            )
            yield warning(message, atom.span, "write 'define' before each of its facts")
