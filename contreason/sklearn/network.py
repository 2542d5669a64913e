"""The rules over contreason's own network, which is an ordinary run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from contreason.diagnostics import warn
from contreason.logic.rows.evidence import Rows
from contreason.rules.deciding.row_model import Decided
from contreason.rules.run import Run, open_run
from contreason.sklearn.columns import without_lines
from contreason.sklearn.knowledge import SORT, TARGET
from contreason.tables.new_rows import Novelties, ranges_of


class Network:
    """Is pickled as the files of its run, since their format lasts and its objects do not."""

    def __init__(self, run: Run) -> None:
        self._run, self._trained = run, run._interpretation
        self.kb, self.decider = run.knowledge, self._trained.decider(SORT)
        # In single precision, a row's last digits would vary with the rows beside it.
        self._trained.classifiers.double()
        self._trained.row_model.forget()
        sort = self._trained.kb.sorts[SORT]
        self._ranges = ranges_of(sort.encoding, sort.columns)
        # Where training already had categories too rare to learn, a further one is no news.
        self._closed = [
            feature
            for feature, values in zip(sort.encoding, sort.columns, strict=True)
            if feature.type == "category" and {*values} <= {*(feature.levels or ())}
        ]

    def default_weights(self) -> dict[str, float]:
        supports = self._run.defaults.items()
        return {name: s.weight for name, some in supports for s in some if s.symbol == TARGET}

    def decide(self, rows: Rows, given: Any) -> Decided:
        table = rows.kb.sorts[SORT].tables[-1]
        warn(without_lines(Novelties(self._closed, self._ranges).add(table).warnings()))
        return self._trained.row_model.decide_new(rows, self.decider)

    def __getstate__(self) -> dict[str, bytes]:
        return self._run._state.files()

    def __setstate__(self, files: Mapping[str, bytes]) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            Network.__init__(self, open_run(folder))
