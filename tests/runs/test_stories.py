import pytest

import contreason
from contreason.datasets.babi.stories import parse_stories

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
    found = metrics(cli, "babi-qa1", "--data", "sample", "--set", "stories=30", *strategies)
    assert found["revision"]["accuracy"] > 0.98
    assert found["all"]["accuracy"] < 0.9
    assert found["untrained"]["accuracy"] < 0.4


def test_a_sample_is_labelled_and_never_substituted(cli):
    assert "generated" in cli("run", "babi-qa1", "--data", "sample", "--set", "stories=1").out
    missing = cli("run", "babi-qa1", "--data", "nowhere")
    assert missing.code == 2
    assert "--data sample" in missing.err


def test_a_sentence_outside_the_grammar_is_pointed_out():
    with pytest.raises(contreason.InputError, match=r"s\.txt:2:1: error: the grammar"):
        parse_stories("1 Al went to the zoo.\n2 Al yawned.\n3 Where is Al?\tzoo\t1", "s.txt")


@pytest.mark.parametrize("task", [1, 2, 6, 9, 10, 12, 15])
def test_real_stories(cli, data, task):
    found = metrics(cli, f"babi-qa{task}", "--data", data, "--set", "stories=4")
    assert found["revision"]["accuracy"] >= 0.95
