"""Each shape as triangles: an outline turned about the vertical axis, standing on z = 0."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]


class Mesh(NamedTuple):
    vertices: Points
    triangles: NDArray[np.int64]
    smooth: bool


@cache
def mesh_of(shape: str) -> Mesh:
    """About two units across."""
    half, whole = np.linspace(0.01, np.pi - 0.01, 17), np.linspace(0, 2 * np.pi, 13)
    match shape:
        case "sphere":
            return _turned(np.stack([np.sin(half), 1 - np.cos(half)], 1), 28, smooth=True)
        case "toroid":
            ring = np.stack([0.95 + 0.24 * np.sin(whole), 1 - 0.24 * np.cos(whole)], 1)
            return _turned(ring, 28, smooth=True)
        case "diamond":
            return _turned(np.array([(0, 0), (1.1, 1.25), (0.65, 1.7), (0, 1.7)]), 8)
        case "star":
            return _turned(_column(1.15, 1.5), 10, dent=0.45)
        case "cube":
            return _turned(_column(1, 2**0.5), 4)
        case "prism":
            return _turned(_column(1.1, 1.8), 3)
        case "cylinder":
            return _turned(_column(0.95, 1.9), 64)
        case _:
            sides = {"tetrahedron": 3, "pyramid": 4, "cone": 64}[shape]
            return _turned(np.array([(0, 0), (1.15, 0), (0, 2)]), sides)


def _column(radius: float, height: float) -> Points:
    bevel = 0.04
    edges = [(radius, 0), (radius, height - bevel), (radius - bevel, height)]
    return np.array([(0, 0), *edges, (0, height)])


def _turned(outline: Points, sides: int, *, smooth: bool = False, dent: float = 1) -> Mesh:
    """`outline` has radii and heights, from the bottom up. `dent` scales every second corner."""
    corners = np.arange(sides)
    angles, reach = 2 * np.pi * corners / sides, outline[:, :1] * np.where(corners % 2, dent, 1)
    heights = np.broadcast_to(outline[:, 1:], reach.shape)
    vertices = np.stack([reach * np.cos(angles), reach * np.sin(angles), heights], -1)
    rings = sides * np.arange(len(outline) - 1)[:, None]
    here, beside = rings + corners, rings + (corners + 1) % sides
    lower = np.stack([here, beside, beside + sides], -1)[outline[:-1, 0] > 0]
    upper = np.stack([here, beside + sides, here + sides], -1)[outline[1:, 0] > 0]
    return Mesh(vertices.reshape(-1, 3), np.concatenate([lower, upper]).reshape(-1, 3), smooth)
