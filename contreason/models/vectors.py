"""What networks see of a sort's individuals: embeddings, the user's tensor, or features."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from contreason.diagnostics import InputError
from contreason.knowledge.sorts import Sort
from contreason.models.encoders import load_weights
from contreason.models.scaling import Scaling
from contreason.tables.features import encode


class Vectors(nn.Module):
    """One row for each individual of a sort: its embedding, or a row of the user's tensor."""

    rows: Tensor

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self.width = math.prod(rows.shape[1:])
        if isinstance(rows, nn.Parameter):
            self.rows = rows
        else:
            self.register_buffer("rows", rows)

    def forward(self, ids: Tensor | slice) -> Tensor:
        return self.rows if isinstance(ids, slice) else self.rows[ids]

    def stored(self) -> dict[str, Tensor]:
        return {"rows": self.rows}


class FeatureVectors(Vectors):
    """A table's rows, scaled as the training rows ask. A run keeps the table, so not these."""

    def __init__(self, sort: Sort, held_out: frozenset[int], stored: Mapping[str, Tensor]) -> None:
        matrix, numbers = encode(sort.encoding, sort.columns)
        raw = torch.from_numpy(matrix)
        scaling = Scaling(tuple(raw.shape[1:]))
        if stored:
            load_weights(scaling, stored)
        elif len(held_out) == len(sort):
            raise InputError(f"every row of '{sort.name}' is held out", sort.span)
        else:
            scaling.fit(raw[[row for row in range(len(sort)) if row not in held_out]], numbers)
        super().__init__(scaling(raw).contiguous())
        # No submodule, so that it stays in double precision on the CPU wherever the rows go.
        self._scaling = scaling.state_dict()

    def stored(self) -> dict[str, Tensor]:
        return self._scaling

    def of_numbers(self, sort: Sort, rows: Tensor) -> Tensor:
        """Of rows with a number for each feature, none of them missing."""
        for feature in (feature for feature in sort.encoding if feature.type != "number"):
            message = f"a tensor cannot hold '{feature.title}', a feature of '{sort.name}'"
            hint = "it is no number: encode the rows yourself, and pass them in 'domains' too"
            raise InputError(message, sort.span, hint)
        padded = nn.functional.pad(rows.cpu().double(), (0, self.width - rows.shape[1]))
        scaled: Tensor = (padded - self._scaling["centre"]) / self._scaling["spread"]
        return scaled.to(self.rows)
