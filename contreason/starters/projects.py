"""Writes a project: the files of its kind, and data drawn for them."""

from __future__ import annotations

import io
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from contreason.diagnostics import InputError, listing
from contreason.storage.files import write_files
from contreason.storage.locks import locked
from contreason.tables.files.writing import as_csv

_LAMPS = {"red": (235, 40, 30), "amber": (250, 180, 20), "green": (30, 210, 90)}
_CROSSINGS, _ANNOTATED = 150, 40
_Tables = dict[str, list[Sequence[object]]]


class Starter(NamedTuple):
    """`commands` are what to try next, from within the project."""

    data: Callable[[random.Random], dict[str, bytes]]
    commands: tuple[str, ...]


def write_project(folder: Path, kind: str) -> list[Path]:
    files = {path.name: path.read_bytes() for path in Path(__file__).with_name(kind).iterdir()}
    files |= STARTERS[kind].data(random.Random(0))
    with locked(folder):
        taken = [name for name in files if (folder / name).exists()]
        # Part of a project, all of it unchanged, is what a kill leaves.
        is_cut_short = len(taken) < len(files) and all(
            (folder / name).is_file() and (folder / name).read_bytes() == files[name]
            for name in taken
        )
        if not is_cut_short:
            message = f"'{folder}' already has {listing(taken)}"
            raise InputError(message, None, "choose another folder")
        write_files({folder / name: content for name, content in files.items()})
    return [folder / name for name in files]


def _mushrooms(draws: random.Random) -> dict[str, bytes]:
    means = {"plain": (6, 7, 1), "spotted": (11, 13, 4)}

    def row(name: str, kind: str) -> list[object]:
        return [name, *(round(draws.gauss(mean, 0.2 * mean), 1) for mean in means[kind])]

    header, kinds = ["name", "cap_cm", "stem_cm", "ring_mm"], [*means]
    known = ([*row(f"m{number}", kind), kind] for number, kind in enumerate(kinds * 50, 1))
    new = (row(f"found{number}", kind) for number, kind in enumerate(kinds * 2, 1))
    tables: _Tables = {"mushrooms.csv": [[*header, "kind"], *known], "new.csv": [header, *new]}
    return {name: as_csv(rows).encode() for name, rows in tables.items()}


def _crossings(draws: random.Random) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def crossing(time: str) -> tuple[list[str], list[str]]:
        """Two new photographs, so that no held-out row shares one with a training row."""
        colours = [draws.choice([*_LAMPS]), draws.choice(["red", *_LAMPS])]
        names = []
        for colour in colours:
            form = draws.choice(["png", "jpeg"])
            names.append(f"photos/{time}-{len(files) + 1}.{form}")
            files[names[-1]] = _photograph(colour, time, form, draws)
        return names, colours

    tables: _Tables = {}
    for time, allowed in (("day", ["green"]), ("night", ["green", "amber"])):
        rows = tables[f"{time}.csv"] = [["ours", "theirs", "go", "colour(ours)", "colour(theirs)"]]
        for number in range(_CROSSINGS):
            names, colours = crossing(time)
            go = "yes" if colours[0] in allowed and colours[1] == "red" else "no"
            rows.append([*names, go, *(colours if number < _ANNOTATED else ["", ""])])
    tables["new.csv"] = [["ours", "theirs"], *(crossing("night")[0] for _ in range(6))]
    return {name: as_csv(rows).encode() for name, rows in tables.items()} | files


def _photograph(lit: str, time: str, form: str, draws: random.Random) -> bytes:
    from PIL import Image, ImageDraw

    width, height = draws.randint(40, 64), draws.randint(56, 80)
    sky = (150, 190, 230) if time == "day" else (20, 25, 60)
    image = Image.new("RGB", (width, height), tuple(c + draws.randint(-20, 20) for c in sky))
    pen, side = ImageDraw.Draw(image), draws.randint(12, 17)
    left, top = draws.randint(1, width - side - 1), draws.randint(1, height - 3 * side - 1)
    pen.rectangle((left, top, left + side, top + 3 * side), (35, 35, 35))
    for place, (colour, glow) in enumerate(_LAMPS.items()):
        lamp = (left + 2, top + place * side + 2, left + side - 2, top + (place + 1) * side - 2)
        pen.ellipse(lamp, glow if colour == lit else (70, 70, 70))
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


STARTERS = {
    "knowledge": Starter(
        _mushrooms,
        ("train mushrooms.fol", "predict runs/mushrooms new.csv", "report runs/mushrooms"),
    ),
    "examples": Starter(
        _crossings, ("run task.toml", "predict runs/task new.csv", "report runs/task")
    ),
}
