"""Ground atoms whose probabilities are known, and so are looked up in place of a network's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from contreason.models.floor import floored_log


class Memory(NamedTuple):
    """Of one symbol. Both have a row for each atom, and `chances` a column for each value."""

    arguments: Tensor
    chances: Tensor

    def over(self, arguments: Sequence[Tensor], logits: Tensor) -> Tensor:
        """The `logits` of each value, replaced where the arguments, which broadcast, are known."""
        wanted = known = torch.zeros((), dtype=torch.long, device=logits.device)
        for asked, column in zip(arguments, self.arguments.to(logits.device).T, strict=True):
            # All that lie past the known ones count as one further individual.
            size = int(column.max()) + 2
            wanted = wanted * size + asked.to(column).clamp(max=size - 1)
            known = known * size + column
        codes, order = known.expand(len(self.chances)).sort()
        places = torch.searchsorted(codes, wanted.contiguous()).clamp(max=len(codes) - 1)
        chances = functional.pad(self.chances, (0, logits.shape[-1] - self.chances.shape[1]))
        recalled = floored_log(chances.to(logits))[order[places]]
        return torch.where((codes[places] == wanted)[..., None], recalled, logits)
