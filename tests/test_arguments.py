"""A wrong argument is named, with what it takes."""

import pytest

import contreason
from contreason import InputError

TEXT = "fact p(a)"
CALLS = [
    ("path", "load(3)"),
    ("source", "induce(3)"),
    ("tables", "load('smokers', tables=[1])"),
    ("text", "parse(None)"),
    ("knowledge", "train(None)"),
    ("on_step", "train(kb, on_step=3)"),
    ("predicates", "train(kb, predicates={'p': 3})"),
    ("out", "train(kb, out=3)"),
    ("knowledge", "check(3)"),
    ("limits", "check(kb, 3)"),
    ("cases", "fit(kb, 3)"),
    ("stages", "plan(kb, stages='two')"),
    ("folder", "open_run(None)"),
    ("folder", "open_task_run(3)"),
    ("task", "run_task(3)"),
    ("task", "shortcuts(None)"),
    ("task", "Sweep(task=3)"),
    ("out", "Sweep(task='smokers').run(None)"),
    ("runs", "write_report([3])"),
    ("nodes", "Limits(nodes='many')"),
    ("knowledge", "Circuit(3)"),
    ("formula", "Reasoner(kb).ask(3)"),
    ("formula", "Model(kb).truth(None)"),
    ("rules", "Model(kb).loss(3)"),
    ("formula", "run.ask(3)"),
    ("formula", "run.why(['p(a)'])"),
    ("data", "run.predict(3)"),
    ("file", "run.teach(None)"),
    ("earlier", "run.changes_since('run')"),
    ("folder", "run.save(3)"),
]


@pytest.fixture(scope="module")
def names():
    kb = contreason.parse(TEXT)
    public = {name: getattr(contreason, name) for name in contreason.__all__}
    return public | {"kb": kb, "run": contreason.train(kb, steps=1)}


@pytest.mark.parametrize(("argument", "call"), CALLS)
def test_a_wrong_argument_is_named(names, argument, call):
    with pytest.raises(InputError, match=f"the argument '{argument}' takes a"):
        eval(call, names)
