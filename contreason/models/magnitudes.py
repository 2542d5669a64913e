"""Networks work with numbers near 0. This takes real numbers there, and back to their own units."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from contreason.knowledge.base import KnowledgeBase
from contreason.knowledge.magnitudes import Magnitude, magnitudes
from contreason.knowledge.split import HeldOut

_FAR = 5
"""In spreads: from here on, a lesson's numbers are beyond what a stored network could learn."""


class Magnitudes:
    """Of each function's values and each real argument. `stored` is a `state()` to go on from."""

    def __init__(self, kb: KnowledgeBase, held_out: HeldOut, stored: Mapping[str, Tensor]) -> None:
        self._kb, self._found = kb, magnitudes(kb, held_out)
        for (name, place), new in self._found.items():
            if (saved := stored.get(self._key(name, place))) is not None:
                old = Magnitude(*saved.numpy())
                reach = np.abs(new.centre - old.centre) + new.spread
                if kb.symbols[name].source or (reach < _FAR * old.spread).all():
                    self._found[name, place] = old

    def state(self) -> dict[str, Tensor]:
        return {self._key(*at): torch.from_numpy(np.stack(m)) for at, m in self._found.items()}

    def scale_of(self, symbol: str) -> float:
        """The difference in a function's values that its smooth comparisons take for large."""
        if (symbol, None) not in self._found:
            return 1.0
        spread = self._found[symbol, None].spread
        return self._kb.symbols[symbol].scale or float(np.sqrt(np.square(spread).mean()))

    def standardised(self, symbol: str, place: int | None, values: Tensor) -> Tensor:
        """Of a real argument at this place, or with `None` of the function's own values."""
        if (symbol, place) not in self._found:
            return values
        centre, spread = map(values.new_tensor, self._found[symbol, place])
        return (values - centre) / spread

    def restored(self, symbol: str, outputs: Tensor) -> Tensor:
        """A function's values, from what its network gives. Single precision would lose digits."""
        outputs = outputs if outputs.device.type == "mps" else outputs.double()
        centre, spread = map(outputs.new_tensor, self._found[symbol, None])
        return outputs * spread + centre

    def _key(self, name: str, place: int | None) -> str:
        own = "labels" if self._kb.symbols[name].source else "values"
        return f"magnitude/{name}//{own if place is None else place}"
