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
    if any(stage.maps_with_swaps not in (None, stage.maps) for stage in found.stages):
        counts = (f"{stage.maps_with_swaps:,}" for stage in found.stages)
        for row, cell in zip(rows, ["with swaps", *counts], strict=True):
            row.insert(2, cell)
    yield table(rows)
    last = found.stages[-1]
    if last.maps_with_swaps is None:
        yield "Maps that swap concepts were not counted; a higher --max-groundings may allow it."
    elif last.maps_with_swaps > last.maps:
        yield "Some maps learn one concept in the place of another: annotate each concept too."
    if not found.advice and last.maps_with_swaps != last.maps:
        yield "Of the maps that swap no concepts, the labels allow only the intended one."
        return
    if not found.advice:
        yield "No shortcut is left after the last stage: the labels allow only the intended map."
        return
    examples = (f"  {as_arrows(example)}" for example in found.stages[-1].examples)
    yield "\n".join(["Shortcuts that keep every label right, such as:", *examples])
    advice = (f"  stage {a.stage}: an example where {a.concept} is {a.value}" for a in found.advice)
    yield "\n".join(["To leave only the intended map, annotate:", *map(printable, advice)])
