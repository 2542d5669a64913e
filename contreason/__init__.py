"""Continual reasoning: first-order knowledge, compiled for neural networks and taught in stages.

`__init__.pyi` lists the public API, for type checkers and for this module. Each name is imported on
first use, so that torch is loaded only by those that need it.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
