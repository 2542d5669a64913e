"""`encoder`, `pretrained` and `image_size`, for a task and for a domain of images."""

import pytest
import torch
from safetensors.torch import load_file
from torchvision import models

import contreason

MODEL = "shufflenet_v2_x0_5"


@pytest.fixture(params=["task", "domain"])
def kind(request):
    return request.param


@pytest.fixture
def trained(kind, dots):
    """Saves a short run in `run`, and gives its weights."""

    def train(**settings):
        begin = contreason.run_task if kind == "task" else contreason.train
        begin(getattr(dots, kind), steps=2, out="run", **settings)
        return load_file("run/weights.safetensors")

    return train


@pytest.fixture
def downloads(monkeypatch):
    """Stands in for torchvision's download, and lists the weights that were handed out."""
    given = []

    def download(*_, **__):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(123)
            given.append(models.get_model(MODEL).state_dict())
        return given[-1]

    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", download)
    return given


def test_pretrained_weights_are_loaded_frozen_and_stored(kind, trained, downloads):
    weights = trained(encoder=MODEL, pretrained=True)
    (published,) = downloads
    for name, tensor in published.items():
        if not name.startswith("fc."):
            (kept,) = (own for key, own in weights.items() if key.endswith(f".{name}"))
            assert kept.equal(tensor), name
    (contreason.open_task_run if kind == "task" else contreason.open_run)("run")
    assert len(downloads) == 1


def test_nothing_is_downloaded_unless_asked_for(trained, downloads):
    assert any("stage4" in key for key in trained(encoder=MODEL))
    assert not downloads


@pytest.mark.parametrize(("encoder", "channels"), [("small", 64), ("paper", 256)])
def test_the_built_in_encoders_differ(trained, encoder, channels):
    kernels = [own for own in trained(encoder=encoder).values() if own.dim() == 4]
    assert max(map(len, kernels)) == channels


@pytest.mark.parametrize("side", [12, 20])
def test_images_reach_the_encoder_at_their_set_size(trained, write, monkeypatch, side):
    module = f"side_{side}"
    write(
        f"{module}.py",
        "from torch import nn\n"
        "def flat(shape, outputs):\n"
        f"    return nn.Sequential(nn.Flatten(), nn.Linear(3 * {side}**2, outputs))\n",
    )
    monkeypatch.syspath_prepend(".")
    weights = trained(encoder=f"{module}:flat", image_size=side)
    assert any(own.shape[1:] == (3 * side**2,) for own in weights.values())
