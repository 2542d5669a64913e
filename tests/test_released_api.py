"""A program written against a release keeps working. The release itself wrote the JSON files."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import contreason
from contreason.experiments.kinds import read_task
from tests import public_api
from tests.saving import UNFINISHED

SAVED = Path(__file__).parent / "saved" / "v1"
FORMAT_2 = SAVED.with_name("v2")


def released(name, folder=SAVED):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.fixture
def _among_the_saved_files():
    shutil.copytree(SAVED, ".", dirs_exist_ok=True)


def assert_holds(found, stored, *, values, place=""):
    """`found` may have more keys than `stored`. Without `values`, only the keys are compared."""
    if isinstance(stored, dict):
        for key, part in stored.items():
            assert key in found, f"{place}/{key}"
            assert_holds(found[key], part, values=values, place=f"{place}/{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored) if values else len(found) >= len(stored), place
        for number, part in enumerate(stored):
            assert_holds(found[number], part, values=values, place=f"{place}/{number}")
    elif values:
        expected = pytest.approx(stored, abs=1e-5) if isinstance(stored, float) else stored
        assert found == expected, place


@pytest.mark.parametrize("release", [SAVED, FORMAT_2], ids=["v1", "v2"])
def test_every_name_takes_the_same_arguments(release):
    now = public_api.names()
    for name, arguments in released("names", release).items():
        assert name in now
        if arguments is None:
            continue
        positional = [a for a in arguments if a[1].startswith("POSITIONAL")]
        assert now[name][: len(positional)] == positional, name
        assert all(argument in now[name] for argument in arguments), name
        added = [a for a in now[name] if a not in arguments and not a[1].startswith("VAR")]
        assert all(default is not None for *_, default in added), name


@pytest.mark.parametrize("release", [SAVED, FORMAT_2], ids=["v1", "v2"])
def test_every_flag_takes_the_same_choices(release):
    now = public_api.flags()
    for command, flags in released("flags", release).items():
        for flag, choices in flags.items():
            assert set(choices) <= set(now[command][flag]), (command, flag)


@pytest.mark.usefixtures("_among_the_saved_files")
def test_every_setting_has_the_same_default():
    for task, settings in released("settings").items():
        found = json.loads(json.dumps(read_task(task).resolved({})))
        assert_holds(found, settings, values=True, place=task)


@pytest.mark.usefixtures("_among_the_saved_files")
@pytest.mark.parametrize("command", released("answers"))
def test_what_was_saved_gives_its_stored_answers(cli, command):
    found = cli(*shlex.split(command), "--json").json
    assert_holds(found, released("answers")[command], values=True)


@pytest.mark.parametrize("command", released("answers", FORMAT_2))
def test_runs_of_format_2_give_their_stored_answers(cli, command):
    shutil.copytree(FORMAT_2, ".", dirs_exist_ok=True)
    found = cli(*shlex.split(command), "--json").json
    assert_holds(found, released("answers", FORMAT_2)[command], values=True)


@pytest.mark.parametrize("folder", UNFINISHED)
def test_a_checkpoint_of_format_2_goes_on_from_its_step(folder):
    shutil.copytree(FORMAT_2, ".", dirs_exist_ok=True)
    steps = []
    UNFINISHED[folder](steps.append, out=folder, resume=True)
    assert steps[0].step == 14
    assert not Path(folder, "checkpoint.safetensors").exists()


@pytest.mark.usefixtures("_among_the_saved_files")
@pytest.mark.parametrize("command", released("keys"))
def test_a_command_prints_the_same_keys(cli, command):
    found = cli(*shlex.split(command), "--json").json
    assert_holds(found, released("keys")[command], values=False)


@pytest.mark.usefixtures("_among_the_saved_files")
def test_the_checkpoint_of_a_task_goes_on_from_its_step():
    steps = []
    folder = "unfinished-task/cool-seed-0"
    contreason.run_task("sources/points.toml", out=folder, resume=True, on_step=steps.append)
    assert [at.step for at in steps] == list(range(14, 21))
