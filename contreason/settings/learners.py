"""The settings of a task whose concepts an encoder learns. The defaults are the `fast` recipe."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from contreason.settings.relevance import Unused, unused
from contreason.settings.training import FUZZY_SETTINGS, Count, Encoding, Settings, Share, Shared

Weight = Annotated[float, Field(ge=0, le=1e9)]


class LearnerSettings(Encoding, Shared):
    """docs/continual.md says what each one does. The strategies add their own options."""

    device: str = "auto"
    semantics: Literal["fuzzy", "exact"] = "exact"
    model: Literal["logic", "cbm"] = "logic"
    views: dict[str, Literal["whole", "edges", "colours"]] = Field(default_factory=dict)
    split: Literal["validation", "test"] = "test"

    steps: Count = 200
    epochs: Count | None = None
    batch: Count = 64
    learning_rate: Annotated[float, Field(gt=0, le=1e6)] = 0.005
    optimiser: Literal["adam", "muon"] = "adam"
    schedule: Literal["cosine", "one_cycle", "exponential"] = "cosine"
    shift: Annotated[int, Field(ge=0, le=64)] = 2
    noise: Weight = 0
    smoothing: Weight = 0.3
    permutation_checks: Annotated[int, Field(ge=0, le=16)] | None = None

    supervision: Share | Literal["advised"] = 0.0
    annotations: Count | None = None
    concept_weight: Weight = 1
    annotated_batch: Annotated[int, Field(ge=0, le=4096)] = 8

    buffer: Annotated[int, Field(ge=0, lt=10**9)] = 1000
    replay_batch: Count = 32
    store: Literal["stage", "step"] = "stage"

    @property
    def annotates(self) -> bool:
        return bool(self.supervision or self.annotations)

    def unused(self) -> Unused:
        of_logic = f"semantics permutation_checks {FUZZY_SETTINGS}"
        return (
            unused("defaults", "where concepts are learned from labels")
            | unused(FUZZY_SETTINGS, "under exact semantics", self.semantics == "exact")
            | unused(of_logic, "on a concept bottleneck", self.model == "cbm")
            | unused("concept_weight annotated_batch", "without annotations", not self.annotates)
            | unused("steps", "beside 'epochs'", self.epochs)
        )


class StreamSettings(LearnerSettings):
    """Of a stream of tables. docs/new-data.md says what each one does."""

    device: str = "cpu"
    semantics: Literal["exact"] = "exact"
    model: Literal["logic"] = "logic"
    optimiser: Literal["adam"] = "adam"
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    learning_rate: Annotated[float, Field(gt=0, le=1e6)] = 0.01
    smoothing: Weight = 0
    prior: Weight = 5

    @property
    def annotates(self) -> bool:
        return False

    @property
    def of_run(self) -> Settings:
        """Those of the run on a knowledge file as which the result is stored."""
        shared = self.model_dump(
            include={*Shared.model_fields, "holdout"} - {"device", "semantics"}
        )
        return Settings(**shared)

    def unused(self) -> Unused:
        of_encoders = "encoder pretrained views shift noise supervision annotations"
        reasons = {**super().unused()}
        del reasons["defaults"]
        return reasons | unused(
            f"{of_encoders} concept_weight annotated_batch permutation_checks",
            "on a stream of tables",
        )
