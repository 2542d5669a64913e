import numpy as np
import pytest
import torch

import contreason
from contreason.datasets.cle4evr import orders
from contreason.datasets.cle4evr.objects import CLASSES
from contreason.datasets.cle4evr.orders import Order, rendered
from contreason.datasets.cle4evr.scenes import Batch, batches_of, real_crops, share_found
from contreason.datasets.cle4evr.task import SceneSettings
from contreason.experiments.kinds import read_task
from contreason.logic.limits import Limits

pytest.importorskip("mitsuba")
TINY = """kind = "scenes"
knowledge = "cle4evr.fol"
examples = { train = 8, test = 4, ood = 4 }
[[stage]]
where = "forall x: (shape(x) = cube or shape(x) = cone) and (color(x) = red or color(x) = blue)"
"""
RED, BLUE = CLASSES.index(("sphere", "red")), CLASSES.index(("cube", "blue"))


@pytest.fixture(scope="module")
def catalogue():
    return read_task("cle4evr").support(Limits())


def test_the_stages_are_those_of_the_paper_and_the_rules_give_the_labels(catalogue):
    batches = batches_of(read_task("cle4evr"), catalogue, SceneSettings())
    assert [len(batch.labels) for batch in batches] == [1100] * 5 + [500] * 5 + [600]
    used = [{CLASSES[c] for row in batch.order.classes for c in row} for batch in batches]
    assert used[0] == {(s, c) for s in ("sphere", "cube") for c in ("red", "gray")}
    assert used[:5] == used[5:10]
    assert len(seen := set().union(*used[:5])) == 20
    assert used[-1].isdisjoint(seen)
    for batch in batches:
        assert len(set(batch.labels)) == 4
        for (a, b), label in zip(batch.order.classes, batch.labels, strict=True):
            shape, colour = (x == y for x, y in zip(CLASSES[a], CLASSES[b], strict=True))
            assert label == 4 * shape + 2 * colour + (shape and colour)
    assert len({str(batch.order.seed) for batch in batches}) == len(batches)


def test_rendering_is_seeded_cached_and_goes_on_where_it_stopped(monkeypatch):
    monkeypatch.setattr(orders, "_SCENES_AN_ORDER", 2)
    order, told = Order([(RED, BLUE)] * 4, [7], None), []
    (first,) = rendered([order], lambda *counts: told.append(counts))
    assert first["images"].shape == (4, 2, 3, 28, 28)
    assert len({image.tobytes() for image in first["images"]}) == 4
    colours = first["images"].astype(float).mean((0, 3, 4))
    assert colours.argmax(1).tolist() == [0, 2]
    order.parts()[1].path.write_bytes(b"cut short")
    (again,) = rendered([order], lambda *counts: told.append(counts))
    assert np.array_equal(first["images"], again["images"])
    rendered([order], lambda *counts: told.append(counts))
    assert told == [(0, 4), (2, 4), (4, 4), (0, 2), (2, 2)]


def test_a_found_box_takes_the_concepts_that_it_overlaps_and_a_lost_scene_is_wrong(catalogue):
    order = Order([(RED, BLUE)] * 2, [1], 96)
    (scenes,) = rendered([order], lambda *_: None)
    images, true = (torch.from_numpy(scenes[key]) for key in ("images", "boxes"))
    found, traits = true.flip(1), torch.tensor(catalogue.traits)
    found[1] = torch.nan
    exam = Batch(order, [0, 0], 0).detected(images, true, found, traits)
    assert (exam.kept, share_found(found, true)) == (0.5, 0.5)
    assert torch.equal(exam.examples.concepts[0], traits[[BLUE, RED]])
    assert exam.examples.inputs[0].float().mean((2, 3)).argmax(1).tolist() == [2, 0]


@pytest.mark.parametrize("boxes", ["true", "detector"])
def test_a_run_says_where_its_pictures_are_from(write, boxes):
    settings = {"detector_weights": "scratch", "detector_steps": 2, "scene_width": 64, "steps": 2}
    result = contreason.run_task(write("t.toml", TINY), boxes=boxes, data="none", **settings)
    assert result.data.startswith("contreason's own renders")
    assert ("from scratch" in result.data) == ("objects_found" in result.metrics)
    assert ("objects_found" in result.metrics) == (boxes == "detector")
    assert "ood_concepts" in result.metrics


def test_the_real_crops_have_the_colours_that_their_labels_name(data, catalogue):
    examples = real_crops(data / "cle4evr" / "ood_test", catalogue).examples
    crops, colours = examples.inputs.flatten(0, 1).float(), examples.concepts[..., 1].flatten()
    strongest = [int(crops[colours == colour].mean((0, 2, 3)).argmax()) for colour in (1, 3, 2)]
    assert strongest == [0, 1, 2]
