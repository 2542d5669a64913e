"""A flag or setting that changes nothing is named in a warning, and is no error."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import contreason
from contreason.experiments import sweeps
from contreason.settings.relevance import NoEffectWarning
from contreason.storage.results import Result

SAVED = Path(__file__).parent.parent / "saved" / "v1"
TRAIN = "train penguins.fol --steps 3"
CASES = {
    f"{TRAIN} --semantics exact --set logic=godel --set p_rules=3": "logic p_rules",
    f"{TRAIN} --set logic=godel --set holdout=0.3 --rehearsal 0.5 --stages 2": "",
    f"{TRAIN} --encoder paper --set embedding=4": "encoder embedding",
    f"{TRAIN} --curriculum baseline --stages 2 --rehearsal 0.5": "stages rehearsal",
    "train named.fol --steps 3 --set holdout=0.3 --set embedding=4": "holdout",
    "teach knowledge more.fol --steps 3 --semantics exact --set p_forall=3": "p_forall",
    "teach knowledge more.fol --steps 3 --curriculum baseline --rehearsal 0.5": "",
    "ask knowledge --max-nodes 5 --encoder paper": "max_nodes encoder",
    "ask named.fol p(a) --max-nodes 500 --encoder paper": "encoder",
    "predict task new.csv --domain P --overwrite": "domain overwrite",
    "run penguins --data here --by satisfaction --stages 2": "data by",
    "run penguins --curriculum baseline --stages 2": "stages",
    "run smokers --semantics exact --sweep logic=godel,product": "logic",
    "run smokers --sweep semantics=fuzzy,exact --set logic=godel": "",
    "run smokers --choose semantics=exact,fuzzy --by satisfaction --set logic=godel": "",
    "run points.toml --data sample --defaults plain --encoder paper": "data defaults encoder",
    "run points.toml --set shift=1 --set image_size=16 --set concept_weight=2": "shift image_size",
    "run mnadd-seq --data sample --encoder paper --set concept_weight=2": "concept_weight",
    "run mnadd-seq --set model=cbm --semantics fuzzy --set p_rules=3": "semantics p_rules",
    "run mnadd-seq --steps 3 --set epochs=1 --set logic=godel": "steps logic",
    "run mnadd-seq --strategy er --set alpha=1 --set beta=1 --set ewc_gamma=1": "alpha ewc_gamma",
    "run mnadd-seq --strategy naive --strategy der --set alpha=1 --set beta=1": "beta",
    "run mnadd-seq --strategy mine:Mine --set alpha=1 --set buffer=5": "",
    "run cle4evr --data sample --set detector_steps=3": "data detector_steps",
    "run cle4evr --data here --boxes detector --set detector_steps=3": "",
    "run cle4evr --set split=validation --set real_crops=here": "real_crops",
    "run babi-qa1 --semantics exact --defaults plain --set logic=godel": "semantics defaults logic",
    "run babi-qa1 --strategy untrained --steps 3 --rehearsal 0.5": "steps rehearsal",
    "run babi-qa3 --steps 3 --set embedding=2": "steps embedding",
    "run babi-qa1 --strategy random --steps 3 --rehearsal 0.5 --data sample": "",
}


@pytest.mark.usefixtures("points")
@pytest.mark.parametrize("command", CASES)
def test_exactly_what_has_no_effect_is_named(cli, write, monkeypatch, command):
    untrained = Result("none", None, 0, {"satisfaction": 1.0}, {})
    monkeypatch.setattr(sweeps, "attempt", lambda *_: untrained)
    for kind in ("knowledge", "task"):
        shutil.copytree(SAVED / kind, kind)
    write("named.fol", "domain D = {a}\npredicate p(D)\nrule p(a)\n")
    write("more.fol", "rule forall x in Emu: flies(x)\n")
    write("new.csv", "a_x,b_x\n0,0\n")
    outcome = cli(*shlex.split(command))
    assert outcome.code == 0, outcome.err
    named = re.findall(r"warning: '(\w+)' has no effect", outcome.err)
    assert sorted(named) == sorted(CASES[command].split())


def test_python_warns_once_at_the_callers_line(points):
    for call in (
        lambda: contreason.train("penguins.fol", steps=3, pretrained=False),
        lambda: contreason.run_task(points, steps=1, defaults="plain"),
        lambda: contreason.Sweep(task=points, seeds=2, settings={"steps": 1}, data="a").run("out"),
    ):
        with pytest.warns(NoEffectWarning) as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]


def test_every_kind_is_read_and_checked_without_torch(points, write):
    stream = write("stream.toml", 'kind = "stream"\nknowledge = "palmer.fol"')
    program = f"""
import sys
from contreason.experiments import sweeps
from contreason.experiments.kinds import KINDS, read_task
kinds = set()
names = "penguins", "{points}", "{stream}", "mnadd-seq", "cle4evr", "babi-qa1"
for task in map(read_task, names):
    experiment = KINDS[task.kind](task, None, None, None, None, {{}})
    experiment.recipe(), experiment.warnings(), experiment.unused()
    kinds.add(task.kind)
assert kinds == set(KINDS) and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
