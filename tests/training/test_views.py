"""Views keep concepts apart, and Muon's steps are nearly orthogonal."""

import pytest
import torch
from scipy import ndimage

import contreason
from contreason.models.encoders import encoder_named
from contreason.models.images.views import Edges, with_views
from contreason.settings.training import Encoding
from contreason.training.muon import Muon

COLUMNS = {"shape": slice(0, 2), "colour": slice(2, 4)}


def test_edges_are_the_structure_tensor_of_scipys_sobel():
    image = torch.rand(3, 7, 9, generator=torch.Generator().manual_seed(0))
    across, down = (
        torch.stack(
            [torch.tensor(ndimage.sobel(plane, axis, mode="nearest")) for plane in image.numpy()]
        )
        / 8
        for axis in (1, 0)
    )
    parts = torch.stack([across**2 - down**2, 2 * across * down, across**2 + down**2]).mean(1)
    assert Edges()(image[None])[0].allclose(parts / (parts[2] + 1e-4), atol=1e-5)


def bars(lying, blue):
    images = torch.full((len(lying), 3, 18, 18), 0.5)
    for image, is_lying, is_blue in zip(images, lying, blue, strict=True):
        start, colour = int(torch.randint(2, 10, ())), [0.9, 0.1, 0.1][:: -1 if is_blue else 1]
        (image if is_lying else image.mT)[:, start : start + 6] = torch.tensor(colour)[
            :, None, None
        ]
    return images


@pytest.mark.parametrize("views", [{}, {"shape": "edges", "colour": "colours"}])
def test_only_views_carry_over_to_combinations_that_training_lacks(views):
    torch.manual_seed(0)
    encoder = with_views(encoder_named(Encoding()), views, COLUMNS)((3, 18, 18), 4)
    optimiser, kinds = Muon(encoder.parameters(), 0.005), torch.arange(16) % 2
    for _ in range(25):
        logits = encoder(bars(kinds, kinds)).view(-1, 2)
        torch.nn.functional.cross_entropy(logits, kinds.repeat_interleave(2)).backward()
        optimiser.step()
    found = encoder.eval()(bars(kinds, 1 - kinds)).view(-1, 2, 2).argmax(2)
    right = (found == torch.stack([kinds, 1 - kinds], 1)).all(1).float().mean()
    assert right == 1 if views else right < 0.5


def test_a_view_of_no_concept_or_of_features_is_refused(points):
    for views, words in (({"sides": "whole"}, "no concept"), ({"side": "edges"}, "only images")):
        with pytest.raises(contreason.InputError, match=words):
            contreason.run_task(points, views=views)


@pytest.mark.parametrize("shape", [(4, 3, 3, 3), (20, 4)])
def test_muon_steps_along_the_singular_vectors_of_the_gradient_about_equally(shape):
    weights = torch.zeros(shape, requires_grad=True)
    draws = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(draws.flatten(1), full_matrices=False)
    weights.grad = (left * torch.tensor([20, 5, 2, 1]) @ right).reshape(shape)
    Muon([weights], 1 / 8).step()
    step = -left.T @ weights.detach().flatten(1) @ right.T
    assert step.allclose(step.diag().diag(), atol=1e-4)
    assert 0.6 < step.diag().min() <= step.diag().max() < 1.25
