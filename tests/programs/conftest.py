from types import SimpleNamespace

import pytest
import torch

import contreason
from contreason.datasets.mnist import pools


@pytest.fixture
def digits(monkeypatch):
    """In place of MNIST: 600 images a pool, whose first row shows the class and second a serial."""

    def pool(first):
        serials, images = first + torch.arange(600), torch.zeros(600, 1, 12, 12, dtype=torch.uint8)
        images[range(600), 0, 0, serials % 10] = 255
        images[:, 0, 1, :2] = torch.stack([serials // 256, serials % 256], 1)
        return pools.Pool(images, serials % 10)

    made = {"train": pool(0), "validation": pool(600), "test": pool(1200)}
    monkeypatch.setattr(pools, "mnist_pools", lambda data: made)


@pytest.fixture
def task(write, digits):
    def written(knowledge, lines="", values=range(10)):
        if not knowledge.endswith(".fol"):
            header = f"domain Image\nconcept digit(Image) in {values[0]}..{values[-1]}\n"
            knowledge = write("rules.fol", header + knowledge)
        head = f'kind = "images"\nsource = "mnist"\nknowledge = "{knowledge}"\n'
        head += f"classes = {list(values)}\nconcepts = {{ digit = {list(values)} }}\n"
        return write("task.toml", head + lines + "\nstage = [{}]" * ("stage" not in lines))

    return written


@pytest.fixture
def drawn():
    """Each stage's training examples: their digits, labels and images' serials."""

    def stages_of(task, **settings):
        stages = []

        class Spy(contreason.Strategy):
            def end(self, learner, examples):
                pixels = examples.inputs[:, :, 0].long()
                used = pixels[0, :, 0].any(1)
                serials = (256 * pixels[:, used, 1, 0] + pixels[:, used, 1, 1]).flatten().tolist()
                shown = pixels[:, used, 0].argmax(-1).tolist()
                labels = examples.label_numbers
                stages.append(SimpleNamespace(digits=shown, labels=labels, serials=serials))

        contreason.run_task(task, Spy, steps=1, batch=2, **settings)
        return stages

    return stages_of
