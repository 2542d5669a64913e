"""Maps of concept values, for people to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from contreason.concepts.shortcut_analysis.maps import Shortcuts
from contreason.diagnostics import listing, printable
from contreason.report.text import table


def as_arrows(changes: Mapping[str, Iterable[tuple[object, object]]]) -> str:
    arrows = {name: [f"{true}→{seen}" for true, seen in pairs] for name, pairs in changes.items()}
    return printable("; ".join(f"{name}: {' '.join(some)}" for name, some in arrows.items()))


def describe(found: Shortcuts) -> Iterator[str]:
    rows = [["after stage", "maps", "values pinned down"]]
    for number, stage in enumerate(found.stages, 1):
        pinned = (f"{n}: {listing(map(str, some), 20)}" for n, some in stage.pinned.items() if some)
        rows.append([str(number), f"{stage.maps:,}", "; ".join(pinned) or "none"])
    yield table(rows)
    if not found.advice:
        yield "No shortcut is left after the last stage: the labels allow only the intended map."
        return
    examples = (f"  {as_arrows(example)}" for example in found.stages[-1].examples)
    yield "\n".join(["Shortcuts that keep every label right, such as:", *examples])
    advice = (f"  stage {a.stage}: an example where {a.concept} is {a.value}" for a in found.advice)
    yield "\n".join(["To leave only the intended map, annotate:", *map(printable, advice)])
