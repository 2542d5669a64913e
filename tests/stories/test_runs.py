import pytest

import contreason
from contreason.experiments.kinds import read_task

STORIES = """1 Zoë went to the wine cellar.
2 Zoë picked up the lamp there.
3 Zoë and Kofi moved to the roof.
4 Zoë dropped the lamp.
5 Zoë travelled to the shed.
6 Where is the lamp? \troof\t4 3
7 Kofi is either in the shed or the roof.
8 Is Kofi in the roof? \tmaybe\t7
9 Is Kofi in the wine cellar? \tno\t7
10 Zoë is no longer in the shed.
11 Is Zoë in the shed? \tno\t10
1 Geese are afraid of foxes.
2 Foxes are afraid of ponies.
3 Ida is a goose.
4 Rex is a fox.
5 What is ida afraid of?\tfox\t3 1
6 What is rex afraid of?\tpony\t4 2
"""


def metrics(cli, *words):
    return {run["strategy"]: run["metrics"] for run in cli("run", *words, "--json").json["runs"]}


def test_stories_with_names_of_their_own(cli, write):
    found = metrics(cli, "babi-qa2", "--data", write("own.txt", STORIES))["revision"]
    assert (found["accuracy"], found["symbolic_accuracy"]) == (1, 1)


def test_answers_come_from_the_network_and_revision_beats_rehearsal(cli):
    strategies = [
        word for name in ("revision", "untrained", "all") for word in ("--strategy", name)
    ]
    found = metrics(
        cli, "babi-qa1", "--data", "sample", "--set", "stories=12", "--steps", 30, *strategies
    )
    assert found["revision"]["accuracy"] > 0.95
    assert found["all"]["accuracy"] < 0.9
    assert found["untrained"]["accuracy"] < 0.4


def test_a_sample_is_labelled_and_never_substituted(cli):
    assert "generated" in cli("run", "babi-qa1", "--data", "sample", "--set", "stories=1").out
    missing = cli("run", "babi-qa1", "--data", "nowhere")
    assert missing.code == 2
    assert "--data sample" in missing.err


def test_no_network_is_claimed_where_there_is_none(cli, write):
    story = write("s.txt", "1 Al got the cup.\n2 What is Al carrying?\tjug\t1\n")
    printed = cli("run", "babi-qa8", "--data", story).out
    assert "Objective of symbolic: none: no network is trained" in printed
    assert "2 What is Al carrying? jug cup" in " ".join(printed.split())
    with pytest.raises(contreason.InputError, match=r"(?s)s.txt:2:1.*no network learns it"):
        contreason.run_task("babi-qa8", "untrained", data=story)


def test_a_task_without_patterns_needs_only_the_predicates_that_its_stories_use(write):
    write("own/few.fol", "domain Person\ndomain Place\npredicate at(Person, Place)\n")
    write("own/s.txt", "1 Al went to the zoo.\n2 Is Al in the zoo?\tyes\t1\n")
    task = write("own/t.toml", 'kind = "stories"\nknowledge = "few.fol"\nstories = "s.txt"\n')
    result = contreason.run_task(task)
    assert (result.strategy, result.metrics["accuracy"]) == ("revision", 1)


def test_a_run_is_not_resumed_with_other_patterns(write):
    write("s.txt", "1 Al went to the zoo.\n2 Where is Al?\tzoo\n")
    write("own.patterns", 'include "babi.patterns"\n')
    keys = 'kind = "stories"\nknowledge = "babi.fol"\nstories = "s.txt"\n'
    assert "patterns" not in read_task(write("old.toml", keys)).model_dump()
    task = write("t.toml", keys + 'patterns = "own.patterns"\n')
    contreason.run_task(task, out="run")
    write("own.patterns", '{p} went to the {l}. => true\ninclude "babi.patterns"\n')
    with pytest.raises(contreason.InputError, match="differs in its data"):
        contreason.run_task(task, out="run", resume=True)


@pytest.mark.parametrize("task", range(1, 21))
def test_real_stories(data, write, task):
    (file,) = data.glob(f"babi/en/qa{task}_*_train.txt")
    start = write("start.txt", "".join(file.read_text().splitlines(keepends=True)[:40]))
    assert contreason.run_task(f"babi-qa{task}", "symbolic", data=start).metrics["accuracy"] == 1
