"""Continual strategies: subclasses of `base.Strategy`, named in `settings.learners`."""
