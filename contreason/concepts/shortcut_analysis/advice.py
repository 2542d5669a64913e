"""What a run is told of its task's shortcuts, and what it annotates against them."""

from itertools import groupby, zip_longest

from contreason.concepts.shortcut_analysis.combinations import Support
from contreason.concepts.shortcut_analysis.maps import Maps
from contreason.diagnostics import Diagnostic, warning
from contreason.logic.limits import BudgetError


def unguarded_shortcuts(support: Support) -> list[Diagnostic]:
    """The warning for a run that annotates nothing, if the task has shortcuts."""
    try:
        maps = Maps(support).stages[-1].maps
    except BudgetError:
        return [warning("no concept is annotated, and this task's shortcuts are too many to count")]
    message = f"{maps:,} maps of the concepts fit all of this task's labels, and none is annotated"
    hint = "see 'contreason shortcuts', or pass --supervision advised"
    return [warning(message, None, hint)] if maps > 1 else []


def worth_annotating(support: Support) -> list[tuple[int, int, int]]:
    """The stage, concept and value of each annotation: the advised, then all the others.

    A value that the labels pin down can still be missed by gradient descent, so the rest are taken
    from each stage in turn.
    """
    maps, names = Maps(support), [symbol.name for symbol in support.perception.concepts]
    by_stage = (list(group) for _, group in groupby(maps.first_seen, maps.first_seen.__getitem__))
    in_turn = (seen for turn in zip_longest(*by_stage) for seen in turn if seen is not None)
    values = dict.fromkeys([*maps.advice(), *in_turn])
    return [(maps.first_seen[seen], names.index(seen.concept), seen.value) for seen in values]
