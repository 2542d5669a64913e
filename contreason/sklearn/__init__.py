"""Rules as a scikit-learn estimator. docs/sklearn.md is the guide."""

from contreason.sklearn.classifier import Classifier

__all__ = ["Classifier"]
