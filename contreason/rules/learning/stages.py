"""Teaches a knowledge base stage by stage, and measures it after each."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress

from pydantic import TypeAdapter
from torch.nn import Parameter

from contreason.curriculum.stage import Stage
from contreason.diagnostics import Diagnostic, InputError, listing, warning
from contreason.logic.defaults.overrides import overrides
from contreason.logic.graphs.horn import graph_rules
from contreason.rules.asking import measures
from contreason.rules.deciding.statuses import DISBELIEVED
from contreason.rules.graphs import objective as links
from contreason.rules.interpretation import Interpretation
from contreason.rules.labels.supervised import LabelObjective
from contreason.rules.learning.chances import refit_chances
from contreason.rules.learning.objective import STEPS_A_STAGE, RuleObjective
from contreason.rules.learning.rehearsal import Rehearsal
from contreason.semantics.grounding.clauses import Clause
from contreason.training.annealing import Annealed
from contreason.training.devices import seeded
from contreason.training.loop import Hooks, Trainer
from contreason.training.objective import Objective
from contreason.training.optimiser import Adam

LEAST_STEPS = 900
PLAIN_REHEARSAL = 0.5


@dataclass(frozen=True)
class Measure:
    """A formula's truth on training individuals, and on held-out ones if it ranges over any."""

    truth: float
    held_out: float | None


@dataclass(frozen=True)
class StageResult:
    """`satisfaction` is that of all the rules taught so far, and `truths` has each one's own.

    Ground rules of one shape, as most facts are, share one truth. `objective` names what the stage
    minimised, if the run has stored that.
    """

    rules: tuple[str, ...]
    satisfaction: float
    truths: dict[str, float]
    queries: dict[str, Measure]
    objective: str | None = None


class Learning:
    """What the stages train, and by which objectives. In a run's first training, that is all."""

    def __init__(self, interpretation: Interpretation) -> None:
        self.interpretation = interpretation

    def parameters(self) -> list[Parameter]:
        return [
            *self.interpretation.networks.parameters(),
            *self.interpretation.classifiers.parameters(),
        ]

    @property
    def graphs(self) -> list[str]:
        """The domains of the graphs that train."""
        return list(self.interpretation.kb.graphs)

    def rehearses(self, rule: str) -> bool:
        return True

    def of_labels(self, *, until_learned: bool) -> Objective:
        heads = self.interpretation.classifiers.heads
        return LabelObjective(self.interpretation, heads, {}, until_learned=until_learned)

    def of_rules(
        self, names: list[str], rehearsal: Rehearsal[Clause], *, until_learned: bool
    ) -> Objective:
        return RuleObjective(self.interpretation, names, rehearsal, until_learned=until_learned)

    def after(self, stage: Stage, *, is_last: bool) -> None:
        """Is called before the stage is measured."""


def teach_stages(
    learning: Learning, stages: Sequence[Stage], hooks: Hooks, known: Sequence[str] = ()
) -> list[StageResult]:
    """`known` names the rules that the networks were taught before."""
    interpretation = learning.interpretation
    settings = interpretation.settings
    networks, classifiers = interpretation.networks, interpretation.classifiers
    supervised, rate = interpretation.training.supervised, _learning_rate(interpretation)
    optimiser = Adam(parameters := learning.parameters(), rate, settings.weight_decay)
    has_labels = [bool(supervised.intersection(stage.rules)) for stage in stages]
    stops_early = [
        labels and settings.steps is None and stage.steps != 0
        for labels, stage in zip(has_labels, stages, strict=True)
    ]
    planned = [
        replace(s, steps=1) if early else s for s, early in zip(stages, stops_early, strict=True)
    ]
    linked = {rule.name for rule in graph_rules(interpretation.source)}
    has_graphs = [bool(learning.graphs and linked.intersection(s.rules)) for s in stages]
    for number in compress(range(len(stages)), has_graphs) if settings.steps is None else ():
        planned[number] = replace(stages[number], steps=links.steps_for(interpretation))
    trainer = Trainer(optimiser, lengths := _lengths(planned, settings.steps), hooks)
    generator = random.Random(settings.seed)
    rehearses = any(
        s.steps != 0 and not labels for s, labels in zip(stages, has_labels, strict=True)
    )
    share = _rehearsal_share(interpretation) if (known or stages[1:]) and rehearses else 1.0
    results: list[str] = []  # As JSON, so that no checkpoint has to walk all earlier stages again.

    def taught_in(count: int) -> list[str]:
        return list(dict.fromkeys([*known, *(n for stage in stages[:count] for n in stage.rules)]))

    def objective_of(number: int) -> Objective:
        objective = chosen_for(number)
        optimiser.rate = settings.learning_rate or objective.learning_rate or rate
        return objective

    def chosen_for(number: int) -> Objective:
        stage = stages[number]
        if has_labels[number]:
            return learning.of_labels(until_learned=stops_early[number])
        current = {*stage.rules, *supervised}
        earlier = [n for n in taught_in(number) if n not in current and learning.rehearses(n)]
        rehearsal = _rehearsal(interpretation, stage, earlier, share, generator)
        is_open = stage is stages[-1] and stage.steps is None and settings.steps is None
        objective = learning.of_rules(taught_in(number + 1), rehearsal, until_learned=is_open)
        if learning.graphs:
            objective = links.LinkObjective(interpretation, learning.graphs, objective)
        if not has_graphs[number]:
            return objective
        optimiser.rate = settings.learning_rate or links.RATE
        return Annealed(objective, optimiser, lengths[number])

    def measure(number: int, objective: Objective) -> None:
        objective.finish()
        refit_chances(interpretation, taught_in(number + 1), parameters)
        learning.after(stages[number], is_last=number == len(stages) - 1)
        queries = {
            query.name: Measure(*measures.measure(interpretation, query, trainer.progress))
            for query in interpretation.kb.queries
        }
        satisfaction = measures.satisfaction(
            interpretation, taught_in(number + 1), trainer.progress
        )
        result = StageResult(stages[number].rules, *satisfaction, queries, objective.name)
        results.append(json.dumps(asdict(result)))

    changing: dict[str, object] = {"networks": networks, "sampling": interpretation.generator}
    changing |= {"classifiers": classifiers} if classifiers.heads else {}
    with seeded(settings.seed, interpretation.population.device):
        trainer.fit(
            objective_of, changing | {"generator": generator, "results": results}, after=measure
        )
    return TypeAdapter(list[StageResult]).validate_python(map(json.loads, results))


def objectives_in(stages: Sequence[StageResult]) -> str | None:
    """The name of what they minimised, with the numbers of the stages where those differ."""
    numbers: dict[str | None, list[str]] = {}
    for number, stage in enumerate(stages, 1):
        numbers.setdefault(stage.objective, []).append(str(number))
    each = (f"{name or 'not stored'} (stage {listing(some)})" for name, some in numbers.items())
    return "; ".join(each) if len(numbers) > 1 else stages[0].objective


def cut_short(interpretation: Interpretation) -> Iterator[Diagnostic]:
    """Warns if a set number of steps ended before all that the rules settle was learned."""
    if (steps := interpretation.settings.steps) is None or not interpretation.training.reasoned:
        return
    errors = RuleObjective(interpretation, interpretation.training.rules, Rehearsal([])).errors()
    if missed := int((errors > DISBELIEVED).sum()):
        message = f"after {steps} steps, {missed} beliefs are still not what the rules conclude"
        yield warning(message, None, "raise --steps, or leave it out to train until they are")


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
    has_log_loss = settings.semantics == "exact" or interpretation.training.reasoned
    return settings.learning_rate or (0.01 if has_log_loss else 0.003)


def _rehearsal_share(interpretation: Interpretation) -> float:
    """Without the closure, only forgetting lets an exception beat the rule that it overrides."""
    settings, kb = interpretation.settings, interpretation.source
    if settings.rehearsal is not None:
        return settings.rehearsal
    if settings.defaults == "plain" or (
        not interpretation.training.reasoned and overrides(kb, settings.limits)
    ):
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
        interpretation.unchained_clauses([*stage.rules, *(stage.recall or ())]),
        interpretation.unchained_clauses(earlier),
        share if stage.rehearsal is None else stage.rehearsal,
        generator,
    )
