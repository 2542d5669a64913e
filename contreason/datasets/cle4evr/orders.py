"""Has scenes rendered in parallel, and keeps each finished order in the cache."""

from __future__ import annotations

import hashlib
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from contreason.cache import cache_folder
from contreason.diagnostics import InputError
from contreason.storage.files import drafted

CROP = 28
_LOOK = "scenes-1"
"""The cache's folder. Its number must grow whenever the same order would look different."""
_SCENES_AN_ORDER = 100

Rendered = dict[str, NDArray[Any]]


class Order(NamedTuple):
    """`classes` has a row for each scene. With no `width`, only the crops are rendered."""

    classes: Sequence[Sequence[int]]
    seed: Sequence[int]
    width: int | None

    @property
    def path(self) -> Path:
        name = hashlib.sha256(json.dumps(self).encode()).hexdigest()[:24]
        return cache_folder() / _LOOK / f"{name}.safetensors"

    def parts(self) -> list[Order]:
        return [
            Order(self.classes[start : start + _SCENES_AN_ORDER], [*self.seed, start], self.width)
            for start in range(0, len(self.classes), _SCENES_AN_ORDER)
        ]


def rendered(orders: Sequence[Order], on_progress: Callable[[int, int], None]) -> list[Rendered]:
    """`on_progress` is told how many of the scenes that the cache lacked are done, and of all."""
    parts = [order.parts() for order in orders]
    if missing := [part for group in parts for part in group if _stored(part) is None]:
        _render_all(missing, on_progress)
    loaded = ([safetensors.numpy.load_file(part.path) for part in group] for group in parts)
    return [{key: np.concatenate([p[key] for p in group]) for key in group[0]} for group in loaded]


def _stored(order: Order) -> Rendered | None:
    try:
        return safetensors.numpy.load_file(order.path)
    except (OSError, safetensors.SafetensorError):
        return None


def _render_all(orders: Sequence[Order], on_progress: Callable[[int, int], None]) -> None:
    if find_spec("mitsuba") is None:
        hint = "pip install '.[scenes]' in a clone of contreason"
        raise InputError("rendering scenes needs the package mitsuba", None, hint)
    done, total = 0, sum(len(order.classes) for order in orders)
    on_progress(done, total)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        # In any order, so that runs which start together share the work.
        shuffled = random.Random().sample(orders, len(orders))
        for finished in as_completed([pool.submit(_render, order) for order in shuffled]):
            done += finished.result()
            on_progress(done, total)
    finally:
        pool.shutdown(cancel_futures=True)


def _render(order: Order) -> int:
    # Another run, such as a neighbour in a sweep, may have got there first.
    if _stored(order) is None:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "contreason.datasets.cle4evr.renderer"],
            input=json.dumps(order).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3]), "OMP_NUM_THREADS": "1"},
        )
        if process.returncode:
            raise RuntimeError(f"Mitsuba failed:\n{process.stderr.decode(errors='replace')}")
        with drafted(order.path, wait=True) as draft:
            draft.write_bytes(process.stdout)
    return len(order.classes)
