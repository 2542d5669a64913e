"""What the objects can be. Shapes and colours are in the order of the authors' data."""

from __future__ import annotations

from itertools import product

SHAPES = (
    "cube",
    "sphere",
    "tetrahedron",
    "cylinder",
    "prism",
    "cone",
    "toroid",
    "pyramid",
    "star",
    "diamond",
)
COLORS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
    "orange": (255, 128, 0),
    "pink": (255, 105, 180),
}
"""Linear reflectances, out of 255. The first eight are CLEVR's."""

CLASSES = tuple(product(SHAPES, COLORS))
CONCEPTS = dict(zip(("shape", "color"), zip(*CLASSES, strict=True), strict=True))
"""Each concept's value for each class."""
