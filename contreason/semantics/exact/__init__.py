"""Exact probabilities, on circuits."""
