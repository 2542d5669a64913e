"""Continual strategies: one a file, each a subclass of `base.Strategy`."""
