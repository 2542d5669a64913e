"""Continual strategies: subclasses of `base.Strategy`, named in `registry`.

Their options are read before any training, so these files import torch only where they call it.
"""
