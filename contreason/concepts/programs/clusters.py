"""The classes that an encoder tells apart, whatever values it gives them."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_MARGIN, _RIDGE = 6, 0.01


def clustered(concepts: Tensor, columns: Sequence[slice]) -> tuple[Tensor, Tensor, Tensor]:
    """Log-probabilities of each concept's k-means clusters, and the affine map to their logits.

    Args:
        concepts: Log-probabilities, of the shape (examples, inputs, values of all concepts).
        columns: Those of each concept to cluster. It gets as many clusters as it has values.
    """
    from sklearn.cluster import KMeans

    sharp, mixing = concepts.clone(), torch.eye(concepts.shape[-1]).to(concepts)
    shift = torch.zeros_like(mixing[0])
    for at in columns:
        known, size = concepts[..., at].exp().sum(-1) > 0.5, at.stop - at.start
        if len(rows := concepts[..., at][known]) < size:
            continue
        with warnings.catch_warnings(action="ignore"):  # There may be fewer distinct outputs.
            found = KMeans(size, n_init=8, random_state=0).fit_predict(
                (rows / 2).exp().cpu().numpy()
            )
        targets = _MARGIN * functional.one_hot(torch.tensor(found).long(), size).to(rows)
        # Centred, so that the map acts alike on logits and on log-probabilities.
        centring = mixing[at, at] - 1 / size
        spread = (rows - rows.mean(0)) @ centring
        gram = spread.T @ spread
        ridge = (_RIDGE * gram.diagonal().mean() + 1e-6) * mixing[at, at]
        mixing[at, at] = centring @ torch.linalg.solve(gram + ridge, spread.T @ targets)
        shift[at] = targets.mean(0) - rows.mean(0) @ mixing[at, at]
        sharp[..., at][known] = (rows @ mixing[at, at] + shift[at]).log_softmax(-1)
    return sharp, mixing, shift
