"""`y` as classes, and how rules write them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from contreason.diagnostics import InputError, counted, listing
from contreason.tables.labels import Positions


class Labels(NamedTuple):
    """`positions` has the place of each row's label among the `classes`."""

    classes: NDArray[Any]
    positions: Positions

    @classmethod
    def of(cls, y: Any) -> Labels:
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None")
        # scikit-learn would turn the nullable integers and Booleans of pandas into floats.
        is_pandas = isinstance(y, pd.Series | pd.api.extensions.ExtensionArray)
        labels = column_or_1d(y.to_numpy() if is_pandas else y, warn=True)
        if count := int(pd.isna(labels).sum()):
            message = f"y contains NaN or None, in {counted(count, 'row')}"
            raise InputError(message, None, "leave out the rows that have no label")
        if labels.dtype == object and not all(are_text := [isinstance(v, str) for v in labels]):
            if any(are_text):
                raise InputError("y mixes text with other labels", None, "use y.astype(str)")
            labels = pd.Series(labels).infer_objects().to_numpy()
        check_classification_targets(labels)
        classes, positions = np.unique(labels, return_inverse=True)
        if len(classes) == 1:
            message = f"y has only one class, '{classes[0]}', so there is nothing to tell apart"
            raise InputError(message)
        return cls(classes, positions)

    @property
    def y(self) -> NDArray[Any]:
        return self.classes[self.positions]

    def spellings(self) -> list[Sequence[int | str]]:
        """The ways in which the rules may write the classes."""
        if self.classes.dtype.kind == "b":
            return [["False", "True"], ["false", "true"], [0, 1]]
        given = self.classes.tolist()
        texts = [str(int(c)) if isinstance(c, float) else " ".join(str(c).split()) for c in given]
        texts = [text or "(empty)" for text in texts]
        counts = Counter(texts)
        if alike := [repr(c) for c, text in zip(given, texts, strict=True) if counts[text] > 1]:
            message = f"these labels differ only in their spacing: {listing(alike)}"
            raise InputError(message, None, "merge them, or rename them")
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts)
        return [[*map(int, texts)], texts] if are_whole else [texts]
