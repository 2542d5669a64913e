"""`X`, `y` and the rules as a knowledge base, with the domain `Row` and the concept `y`."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from contreason.diagnostics import Faults, InputError, listing, warn, warning
from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.evidence import columns_in
from contreason.knowledge.loading.assembly import assemble
from contreason.knowledge.loading.sources import Layer, Reader
from contreason.knowledge.row_rules import as_row_rules
from contreason.language import syntax as ast
from contreason.language.printer import show_name
from contreason.sklearn.columns import (
    CONSTANT,
    FILE,
    Columns,
    network_features,
    stated_categories,
    without_lines,
)
from contreason.sklearn.labels import Labels
from contreason.tables.features import Feature
from contreason.tables.table import key

SORT, TARGET = "Row", "y"
_LABELS, _RULES = "<labels>", "rules"


def knowledge_for_network(rules: str, columns: Columns, labels: Labels) -> KnowledgeBase:
    frame = columns.frame({*columns.titles})
    features, left_out = network_features(frame)
    reasons = listing(f"{title} ({why})" for title, why in left_out.items())
    hint = "to learn from a column, rename it or encode its text"
    if not features:
        raise InputError(f"X has no column to learn from: {reasons}", None, hint)
    kb = _knowledge(rules, frame, features, labels)
    if left_out:
        warn([warning(f"the network leaves out these columns: {reasons}", None, hint)])
    return kb


def knowledge_for_estimator(rules: str, columns: Columns, labels: Labels) -> KnowledgeBase:
    """The estimator reads the features, so only the columns that the rules name are kept."""

    def reading(titles: Sequence[str]) -> KnowledgeBase:
        frame = columns.frame({*titles})
        return _knowledge(rules, frame, [Feature(CONSTANT), *stated_categories(frame)], labels)

    try:
        kb = reading(_named_in(rules, columns.titles))
    except InputError:
        if issparse(columns.given):
            raise
        # A fact may name a row by its id, and the hint for a misspelt column needs them all.
        kb = reading(columns.titles)
    for symbol in (s for s in kb.symbols.values() if s.is_learned and s.name != TARGET):
        message = f"the estimator learns only y, so nothing would learn '{symbol.name}'"
        hint = f"define it by columns: fixed predicate {symbol.name}({SORT}) where ..."
        raise InputError(message, symbol.span, hint)
    return kb


def vocabulary(columns: Columns, labels: Labels) -> str:
    """A note for an error in the rules, since the user never saw the declarations."""
    values = labels.spellings()[0]
    read = listing((f"{show_name(title)}(X)" for title in columns.titles), 20)
    note = f"Rules call the columns {read}, and the label y(X): one of {_listed(values, 20)}."
    return note + " As X is a class, take another variable, such as X1." * ("X" in values)


def _named_in(rules: str, titles: Sequence[str]) -> list[str]:
    """Those that occur in the rules or in a file that they include."""
    reader = Reader.of_text(rules, _RULES)
    reader.items(Faults())
    text = key("\n".join(reader.layer.files.values()))
    found = (title for title in titles if key(title) and key(title) in text)
    return [title for title in found if re.search(rf"(?<!\w){re.escape(key(title))}(?!\w)", text)]


def _knowledge(
    rules: str, frame: pd.DataFrame, features: Sequence[Feature], labels: Labels
) -> KnowledgeBase:
    errors = []
    for values in labels.spellings():
        # `features` take the place of the one that is declared.
        declarations = (
            f'domain {SORT} from "{FILE}" [decimal = "."] features ("{CONSTANT}")\n'
            f'concept {TARGET}({SORT}) in {{{_listed(values, len(values))}}} from "{_LABELS}"\n'
            f'include "{_RULES}"\n'
        )
        # The rules are a file of their own, so that a fault has the user's line and column.
        layer = Layer("<declarations>", {"<declarations>": declarations, _RULES: rules})
        table = frame.assign(**{_LABELS: np.array(values, object)[labels.positions]})
        try:
            reader = Reader(layer, offline=False).with_tables({FILE: table})
            kb = assemble([reader], {SORT: features})
            _refuse_idle_rules(kb, values)
        except InputError as error:
            errors.append(error)
        else:
            warn(without_lines(kb.notes))
            return kb
    raise min(errors, key=lambda error: len(error.diagnostics))


def _refuse_idle_rules(kb: KnowledgeBase, values: Sequence[int | str]) -> None:
    """A decision would pass over these without a word."""
    for rule in (rule for rule in kb.rules if not rule.is_label):
        if kb.is_crisp(rule.formula):
            if columns_in(rule.formula):
                hint = "the label is y(X), whatever its column was called"
                raise InputError(f"'{rule.name}' says nothing about y", rule.span, hint)
        elif isinstance(why := as_row_rules(kb, rule), str):
            message = f"'{rule.name}' cannot be applied to a new row, since {why}"
            raise InputError(message, rule.span, "state it of one row's columns and its y")
        for node in ast.walk(rule.formula):
            match node:
                case ast.Comparison("=", ast.Apply(symbol="y"), ast.Value(v)) if v not in values:
                    raise InputError(f"no row's label is {v}", node.right.span or rule.span)


def _listed(values: Sequence[int | str], most: int) -> str:
    return listing((str(v) if isinstance(v, int) else show_name(v) for v in values), most)
