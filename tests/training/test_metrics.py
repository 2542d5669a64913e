import pytest
import torch

from contreason.concepts import metrics

MATRIX = [[0.9, 0.3, 0.1], [0.6, 0.8, 0.4], [0.5, 0.7, 0.9]]
SCORES = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.1, 0.6, 0.3], [0.2, 0.7, 0.1]])
TRUTHS = torch.tensor([0, 1, 1, 0])


def test_measures_of_the_accuracy_matrix():
    assert metrics.class_il(MATRIX) == pytest.approx((0.5 + 0.7 + 0.9) / 3)
    gains = (0.3 - 0.05) + (0.4 - 0.15)
    assert metrics.forward_transfer(MATRIX, [0.5, 0.05, 0.15]) == pytest.approx(gains / 2)
    assert metrics.backward_transfer(MATRIX) == pytest.approx(((0.5 - 0.9) + (0.7 - 0.8)) / 2)


def test_task_il_chooses_only_among_the_values_of_the_stage():
    assert metrics.accuracy(SCORES, TRUTHS) == 2 / 4
    assert metrics.accuracy(SCORES, TRUTHS, masked=True) == 3 / 4


def test_confusion_has_a_row_for_each_true_value():
    assert metrics.confusion(SCORES, TRUTHS).tolist() == [[1, 1, 0], [0, 1, 1], [0, 0, 0]]
