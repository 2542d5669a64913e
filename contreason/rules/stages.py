"""Teaches a knowledge base stage by stage, and measures it after each."""

from __future__ import annotations

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from pydantic import TypeAdapter
from torch import Tensor

from contreason.curriculum.stage import Stage
from contreason.diagnostics import Diagnostic, InputError, warning
from contreason.logic.defaults.overrides import overrides
from contreason.rules.interpretation import Interpretation
from contreason.rules.objective import STEPS_A_GUESS, RuleObjective
from contreason.rules.rehearsal import Rehearsal
from contreason.rules.statuses import DISBELIEVED
from contreason.semantics.grounding.clauses import Clause
from contreason.training.devices import seeded
from contreason.training.loop import Objective, Trainer, Watchers
from contreason.training.optimiser import Adam

STEPS_A_STAGE = 300
LEAST_STEPS = 900
PLAIN_REHEARSAL = 0.5
_MOST_EXTRA_ROUNDS = 20
_LEARNED = 0.04


@dataclass(frozen=True)
class Measure:
    """A formula's truth on training individuals, and on held-out ones if it ranges over any."""

    truth: float
    held_out: float | None


@dataclass(frozen=True)
class StageResult:
    """`satisfaction` is that of all the rules taught so far, and `truths` has each one's own.

    Ground rules of one shape, as most facts are, share one truth.
    """

    rules: tuple[str, ...]
    satisfaction: float
    truths: dict[str, float]
    queries: dict[str, Measure]


def teach_stages(
    interpretation: Interpretation,
    stages: Sequence[Stage],
    watchers: Watchers,
    known: Sequence[str] = (),
) -> list[StageResult]:
    """`known` names the rules that the networks were taught before."""
    settings = interpretation.settings
    optimiser = Adam(
        interpretation.networks.parameters(), _learning_rate(interpretation), settings.weight_decay
    )
    trainer = Trainer(optimiser, _lengths(stages, settings.steps), watchers)
    generator = random.Random(settings.seed)
    share = _rehearsal_share(interpretation) if known or stages[1:] else 1.0
    results: list[str] = []  # As JSON, so that no checkpoint has to walk all earlier stages again.
    kept = {"networks": interpretation.networks, "sampling": interpretation.generator}
    with seeded(settings.seed, interpretation.population.device):
        for number in trainer.stages_left(**kept, generator=generator, results=results):
            stage = stages[number]
            before = dict.fromkeys([*known, *(n for own in stages[:number] for n in own.rules)])
            own, taught = set(stage.rules), before | dict.fromkeys(stage.rules)
            teacher = RuleObjective(interpretation, taught)
            earlier = [name for name in before if name not in own]
            rehearsal = _rehearsal(interpretation, stage, earlier, share, generator)
            objective = _objective(interpretation, teacher, rehearsal, trainer)
            is_open = stage is stages[-1] and stage.steps is None and settings.steps is None
            errors: list[float] = []
            more = partial(_more_steps, teacher, errors) if is_open else None
            trainer.run_stage(objective, more, teacher=teacher, errors=errors)
            measured = _measured(interpretation, stage, taught, trainer.progress)
            results.append(json.dumps(asdict(measured)))
    return TypeAdapter(list[StageResult]).validate_python(map(json.loads, results))


def cut_short(interpretation: Interpretation) -> Iterator[Diagnostic]:
    """Warns if a set number of steps ended before all that the rules settle was learned."""
    if (steps := interpretation.settings.steps) is None or not interpretation.reasoned:
        return
    errors = RuleObjective(interpretation, interpretation.rules).errors()
    if missed := int((errors > DISBELIEVED).sum()):
        message = f"after {steps} steps, {missed} beliefs are still not what the rules conclude"
        yield warning(message, None, "raise --steps, or leave it out to train until they are")


def _measured(
    interpretation: Interpretation, stage: Stage, taught: Iterable[str], progress: float
) -> StageResult:
    queries = {
        query.name: Measure(*interpretation.measure(query, progress))
        for query in interpretation.kb.queries
    }
    return StageResult(stage.rules, *interpretation.satisfaction(taught, progress), queries)


def _lengths(stages: Sequence[Stage], total: int | None) -> list[int]:
    """Stages without steps of their own share what is left of the total."""
    sharing = [index for index, stage in enumerate(stages) if stage.steps is None]
    lengths = [stage.steps or 0 for stage in stages]
    left = max(LEAST_STEPS, STEPS_A_STAGE * len(sharing)) if total is None else total - sum(lengths)
    if sharing and total and left < len(sharing):
        raise InputError(f"{total} steps are too few for these {len(stages)} stages")
    for turn, index in enumerate(sharing):
        lengths[index] = max(0, left + turn) // len(sharing)
    return lengths


def _learning_rate(interpretation: Interpretation) -> float:
    """Real Logic saturates its networks at the rate that suits a log loss."""
    settings = interpretation.settings
    has_log_loss = settings.semantics == "exact" or interpretation.reasoned
    return settings.learning_rate or (0.01 if has_log_loss else 0.003)


def _rehearsal_share(interpretation: Interpretation) -> float:
    """Without the closure, only forgetting lets an exception beat the rule that it overrides."""
    settings, kb = interpretation.settings, interpretation.source
    if settings.rehearsal is not None:
        return settings.rehearsal
    if settings.defaults == "plain" or (not interpretation.reasoned and overrides(kb)):
        return PLAIN_REHEARSAL
    return 1.0


def _rehearsal(
    interpretation: Interpretation,
    stage: Stage,
    earlier: list[str],
    share: float,
    generator: random.Random,
) -> Rehearsal[Clause]:
    if stage.recall is not None:
        earlier, share = [name for name in earlier if name not in stage.recall], 0
    return Rehearsal(
        interpretation.clauses([*stage.rules, *(stage.recall or ())]),
        interpretation.clauses(earlier),
        share if stage.rehearsal is None else stage.rehearsal,
        generator,
    )


def _objective(
    interpretation: Interpretation,
    teacher: RuleObjective,
    rehearsal: Rehearsal[Clause],
    trainer: Trainer,
) -> Objective:
    def loss(step: int) -> Tensor:
        if teacher.guesses and step and step % STEPS_A_GUESS == 0:
            teacher.reconsider()
        return teacher.loss(rehearsal.draw(), interpretation.training_frame(trainer.progress))

    return loss


def _more_steps(teacher: RuleObjective, earlier: list[float]) -> int:
    """Goes on while some lesson is unlearned, unless that has stopped helping."""
    errors = teacher.errors()
    earlier.append(float(errors.square().sum()))
    is_stuck = len(earlier) > 1 and earlier[-1] > 0.97 * earlier[-2]
    is_done = errors.max() < _LEARNED or len(earlier) > _MOST_EXTRA_ROUNDS
    return 0 if is_stuck or is_done else STEPS_A_STAGE
