import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import models

import contreason
from contreason.models.images.pixels import read_images
from contreason.models.images.torchvision_encoders import TorchvisionEncoder


@pytest.mark.parametrize(
    ("white", "kind"),
    [(4095, "uint16"), (65535, "uint16"), (255, "int32"), (1, "float32"), (255, "float32")],
)
def test_a_deep_image_spans_black_to_white(tmp_path, white, kind):
    Image.fromarray(np.array([[0, 0.4 * white, white]]).astype(kind)).save("a.tif")
    assert read_images([tmp_path / "a.tif"], (3, 1))[0, 0, 0].tolist() == [0, 102, 255]


def test_a_heic_file_is_refused_with_the_cause(write):
    write("photos/a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(contreason.InputError, match=r"cannot decode \.heic files; convert"):
        contreason.train(contreason.parse('domain P from "photos"\npredicate p(P)\nfact p(a)'))


@pytest.fixture
def _trunks_that_show_their_input(monkeypatch):
    def model(name, weights=None):
        trunk = nn.Sequential(nn.Flatten(), nn.Linear(3, 3))
        # As torchvision's googlenet() and inception_v3() set it.
        trunk.transform_input = weights is not None and name in ("googlenet", "inception_v3")
        return trunk

    monkeypatch.setattr(models, "get_model", model)


@pytest.mark.usefixtures("_trunks_that_show_their_input")
@pytest.mark.parametrize("name", ["googlenet", "inception_v3", "efficientnet_v2_l", "resnet18"])
def test_pretrained_weights_get_their_own_scaling_and_a_run_keeps_it(name):
    def red_of_white(encoder):
        return encoder.describe(torch.ones(1, 3, 1, 1))[0, 0].item()

    imagenet = pytest.approx((1 - 0.485) / 0.229)
    trained, opened = (TorchvisionEncoder(name, True, new, (3, 1, 1), 2) for new in (True, False))
    opened.load_state_dict(trained.state_dict())
    assert red_of_white(trained) == red_of_white(opened) == (imagenet if name == "resnet18" else 1)
    trained.load_state_dict({k: v for k, v in opened.state_dict().items() if k != "scaling"})
    assert red_of_white(trained) == imagenet
