"""The detector learns, and each setting of a task on scenes has its effect."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image
from torchvision import models

import contreason

pytest.importorskip("mitsuba")
TASK = """kind = "scenes"
knowledge = "cle4evr.fol"
examples = { train = %d, test = %d }
[[stage]]
where = "forall x: (shape(x) = cube or shape(x) = sphere) and (color(x) = red or color(x) = blue)"
"""
DETECTOR = {"boxes": "detector", "detector_weights": "scratch", "scene_width": 64}


@pytest.fixture
def run(write):
    def run_on(scenes, **settings):
        seen = SimpleNamespace(progress=[])

        class Spy(contreason.Strategy):
            def end(self, learner, examples):
                seen.crops = examples.inputs

        task = write("t.toml", TASK % (scenes, scenes))
        seen.result = contreason.run_task(
            task, Spy, data="none", steps=1, on_step=seen.progress.append, **settings
        )
        return seen

    return run_on


def test_the_detector_learns_to_find_the_objects(run):
    untrained, trained = (run(8, detector_steps=steps, **DETECTOR) for steps in (1, 70))
    assert untrained.result.metrics["objects_found"] <= 0.25
    assert trained.result.metrics["objects_found"] >= 0.625
    assert sum("training a detector" in at.activity for at in trained.progress) == 70


def test_the_scene_seed_draws_the_scenes_and_the_seed_does_not(run):
    usual = run(2).crops
    assert run(2, seed=1).crops.equal(usual)
    assert not run(2, scene_seed=1).crops.equal(usual)


def test_crops_are_cut_from_scenes_of_the_set_width(run):
    narrow, wide = (run(2, detector_steps=1, **DETECTOR | {"scene_width": w}) for w in (64, 96))
    assert not narrow.crops.equal(wide.crops)


@pytest.mark.parametrize("weights", ["scratch", "pretrained"])
def test_a_detector_asks_for_its_weights_and_does_without_if_it_must(run, monkeypatch, weights):
    asked = []

    def offline(wanted, *_, **__):
        asked.append(wanted.name)
        raise OSError("no network")

    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", offline)
    seen = run(2, detector_steps=1, **DETECTOR | {"detector_weights": weights})
    assert asked == (["COCO_V1"] if weights == "pretrained" else [])
    assert "from scratch" in seen.result.data


def test_real_crops_are_read_from_the_folder_that_is_named(run, write):
    write("real/labels.csv", "index,shape1,color1,shape2,color2\n0,0,0,1,1\n")
    Path("real/image").mkdir()
    Image.new("RGB", (56, 28)).save("real/image/0.jpg")
    assert "real_ood_concepts" not in run(2).result.metrics
    assert "real_ood_concepts" in run(2, real_crops="real").result.metrics
