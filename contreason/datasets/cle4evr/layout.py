"""Where the objects, the camera and the lights of a scene stand."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from contreason.datasets.cle4evr.meshes import Points, mesh_of
from contreason.datasets.cle4evr.objects import CLASSES

FRAME = (430, 256)
FIELD_OF_VIEW = 38
TARGET = np.array([0, 0, 0.4])
_EYE = np.array([0, -9.9, 5.3])
_LIGHTS = np.array([(3, -4.5, 6), (-6, -1.5, 5.5)])
_SIZES = (0.45, 0.7)
_REACH = 2.8


class Thing(NamedTuple):
    shape: str
    color: str
    is_metal: bool
    vertices: Points


class Scene(NamedTuple):
    """`boxes` has each thing's left, top, right and bottom, as shares of the picture's sides."""

    things: list[Thing]
    boxes: Points
    eye: Points
    lights: Points


def lay_out(classes: Sequence[int], generator: np.random.Generator) -> Scene:
    """The things are wholly in view, from left to right, and their boxes do not overlap."""
    eye = _EYE + generator.uniform(-0.5, 0.5, 3)
    lights = _LIGHTS + generator.uniform(-1, 1, _LIGHTS.shape)
    # Drawn once, since trying places again and again would favour small things.
    unplaced = [_thing(*CLASSES[number], generator) for number in classes]
    while True:
        places = generator.uniform(-_REACH, _REACH, (len(classes), 3)) * (1, 1, 0)
        things = [
            thing._replace(vertices=thing.vertices + place)
            for thing, place in zip(unplaced, places[places[:, 0].argsort()], strict=True)
        ]
        boxes = np.stack([_box(thing.vertices, eye) for thing in things])
        apart = all(left[2] < right[0] for left, right in pairwise(boxes))
        if apart and boxes.min() > 0 and boxes.max() < 1:
            return Scene(things, boxes, eye, lights)


def _thing(shape: str, color: str, generator: np.random.Generator) -> Thing:
    angle = generator.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    turned = mesh_of(shape).vertices @ np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])
    return Thing(shape, color, generator.random() < 0.5, generator.choice(_SIZES) * turned)


def _box(vertices: Points, eye: Points) -> Points:
    ahead = (TARGET - eye) / np.linalg.norm(TARGET - eye)
    right = np.array([ahead[1], -ahead[0], 0]) / np.hypot(*ahead[:2])
    seen = (vertices - eye) @ np.stack([right, np.cross(ahead, right), ahead], 1)
    focus = FRAME[0] / 2 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    points = 0.5 + focus * seen[:, :2] / seen[:, 2:] / FRAME
    return np.concatenate([points.min(0), points.max(0)])
