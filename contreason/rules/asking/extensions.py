"""A run's belief in a predicate for every individual, or every pair."""

from __future__ import annotations

from contreason.diagnostics import InputError, suggest
from contreason.language import syntax as ast
from contreason.rules.interpretation import Interpretation
from contreason.semantics.grounding.frame import Scope
from contreason.storage.results import Extension

MAX_SHOWN = 40
_MOST_SYMBOLS = 8


def relations(interpretation: Interpretation) -> list[Extension]:
    """Some learned predicates of two arguments, and those of one on the same named individuals."""
    kb = interpretation.kb
    learned = {
        name: kb.argument_sorts(name)
        for name, symbol in kb.symbols.items()
        if symbol.is_learned and not symbol.is_real and symbol.values is None
        if all(len(interpretation.population.domain(domain).ids) for domain in symbol.domains)
    }
    pairs = [name for name, sorts in learned.items() if len(sorts) == 2][:_MOST_SYMBOLS]
    named = {sort.name for name in pairs for sort in learned[name] if sort.source == "names"}
    singles = [n for n, sorts in learned.items() if len(sorts) == 1 and sorts[0].name in named]
    return [extension(interpretation, name) for name in (*singles[:_MOST_SYMBOLS], *pairs)]


def extension(interpretation: Interpretation, name: str) -> Extension:
    """The first training individuals of each argument's domain."""
    kb, frame = interpretation.kb, interpretation.measuring_frame()
    symbol = kb.symbols.get(name)
    if not symbol or symbol.values or symbol.is_real or len(symbol.domains) not in (1, 2):
        message = f"'{name}' is not a predicate of one or two arguments"
        raise InputError(message, None, suggest(name, kb.symbols))
    scope = Scope({}, 0, MAX_SHOWN)
    arguments: list[list[str]] = []
    for place, domain in reversed(list(enumerate(symbol.domains))):
        whole = interpretation.population.domain(domain)
        shown = interpretation.population.listed(place, whole.sort, whole.ids[:MAX_SHOWN])
        scope = frame.bind(scope, {str(place): shown})
        arguments.insert(0, [kb.sorts[shown.sort].constant(i).name for i in shown.ids.tolist()])
    atom = ast.Atom(name, tuple(ast.Variable(str(place)) for place in range(len(arguments))))
    with interpretation.networks.measuring():
        truths = interpretation.semantics.truth(atom, frame, scope)
    rows = truths.expand(scope.shape).reshape(len(arguments[0]), -1).tolist()
    return Extension(name, arguments, [[round(truth, 4) for truth in row] for row in rows])
