"""Rule rehearsal: which of the earlier rules join a stage's own at each step."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Generic, TypeVar

Unit = TypeVar("Unit")


class Rehearsal(Generic[Unit]):
    def __init__(
        self,
        current: Sequence[Unit],
        earlier: Sequence[Unit] = (),
        share: float = 0,
        generator: random.Random | None = None,
    ) -> None:
        self._current, self._earlier, self._count = current, earlier, share * len(earlier)
        self._generator = generator or random.Random(0)
        self.candidates = [*current, *(earlier if share else ())]
        self.is_fixed = self._count in (0, len(earlier))
        """Whether each draw is the same."""

    def draw(self) -> list[Unit]:
        """A fractional count is rounded at random, so that the share is right on average."""
        count = int(self._count + self._generator.random())
        chosen = self._generator.sample(range(len(self._earlier)), count)
        return [*self._current, *(self._earlier[index] for index in sorted(chosen))]
