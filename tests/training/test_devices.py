"""What other devices need, against stand-ins."""

from pathlib import Path

import pytest
import torch

import contreason
from contreason.concepts.learners.learner import Learner
from contreason.storage.checkpoints import Checkpoints
from contreason.training import devices
from contreason.training.state import GlobalRandom


@pytest.fixture
def mps(monkeypatch):
    generator = torch.Generator().manual_seed(1)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "manual_seed", generator.manual_seed)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda *_: generator.get_state())
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state, *_: generator.set_state(state))
    return generator


@pytest.mark.parametrize(("device", "seed"), [("mps", 7), ("cpu", 1)])
def test_seeding_leaves_the_callers_mps_generator_as_it_was(mps, device, seed):
    with devices.seeded(7, torch.device(device)):
        assert mps.initial_seed() == seed
    assert mps.initial_seed() == 1


def test_the_mps_generator_is_checkpointed(mps):
    state, drawn = GlobalRandom().state_dict(), torch.rand(1, generator=mps)
    GlobalRandom().load_state_dict(state)
    assert torch.rand(1, generator=mps) == drawn


def test_a_checkpoint_returns_a_tensor_to_the_same_gpu(monkeypatch):
    class OnSecondGpu(torch.Tensor):
        device = torch.device("cuda:1")

    Path("run").mkdir()
    kept = Checkpoints(Path("run"), {}, 0, resume=False, overwrite=False)
    kept.keep({"buffer": torch.ones(1).as_subclass(OnSecondGpu)})
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, copy: device)
    assert Checkpoints(Path("run"), {}, 0, resume=True, overwrite=False).saved["buffer"] == "cuda:1"


def test_a_task_on_features_needs_no_doubles_on_its_device(points, monkeypatch):
    seen, forward = set(), Learner.forward

    def watched(learner, examples, **options):
        seen.update(tensor.dtype for tensor in (examples.inputs, *learner.buffers()))
        return forward(learner, examples, **options)

    monkeypatch.setattr(devices, "WITHOUT_DOUBLES", {"cpu"}, raising=False)
    monkeypatch.setattr(Learner, "forward", watched)
    contreason.run_task(points, epochs=1, out="run")
    contreason.open_task_run("run").predict("points.csv")
    assert torch.float in seen
    assert torch.double not in seen
