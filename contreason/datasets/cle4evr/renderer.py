"""Renders one order with Mitsuba. Run as a process, it reads the order and writes the tensors."""

from __future__ import annotations

import json
import sys
from typing import Any

import drjit
import mitsuba as mi
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image

from contreason.datasets.cle4evr.layout import FIELD_OF_VIEW, FRAME, TARGET, Scene, Thing, lay_out
from contreason.datasets.cle4evr.meshes import mesh_of
from contreason.datasets.cle4evr.objects import COLORS
from contreason.datasets.cle4evr.orders import CROP, Order

_PATHS_A_CROP = 7000
_SAMPLES_A_PIXEL = 4


def render(order: Order) -> dict[str, NDArray[Any]]:
    """`images` are whole scenes, or else each scene's crops; `boxes` are those of its things."""
    images, boxes = [], []
    for number, classes in enumerate(order.classes):
        generator = np.random.default_rng([*order.seed, number])
        scene = lay_out(classes, generator)
        world, seed = _world(scene), int(generator.integers(2**31))
        if order.width:
            size = order.width, round(order.width * FRAME[1] / FRAME[0])
            images.append(_picture(world, scene, size, (0, 0, *size), _SAMPLES_A_PIXEL, seed))
        else:
            images.append(np.stack([_crop(world, scene, box, seed) for box in scene.boxes]))
        boxes.append(scene.boxes)
    channels_first = np.ascontiguousarray(np.moveaxis(np.stack(images), -1, -3))
    return {"images": channels_first, "boxes": np.stack(boxes).astype(np.float32)}


def _crop(world: Any, scene: Scene, box: NDArray[Any], seed: int) -> NDArray[np.uint8]:
    """Only the box's window is traced, at a scale where it is about as large as the crop."""
    scale = CROP / np.sqrt(np.prod((box[2:] - box[:2]) * FRAME))
    width, height = (round(scale * side) for side in FRAME)
    left, top, right, bottom = (round(edge) for edge in box * (width, height, width, height))
    window, samples = (left, top, right - left, bottom - top), round(_PATHS_A_CROP / CROP**2)
    picture = Image.fromarray(_picture(world, scene, (width, height), window, samples, seed))
    return np.asarray(picture.resize((CROP, CROP), Image.Resampling.BILINEAR))


def _picture(
    world: Any, scene: Scene, size: tuple[int, int], window: tuple[int, ...], count: int, seed: int
) -> NDArray[np.uint8]:
    film = {"type": "hdrfilm", "width": size[0], "height": size[1], "rfilter": {"type": "box"}}
    keys = ("crop_offset_x", "crop_offset_y", "crop_width", "crop_height")
    camera = {
        "type": "perspective",
        "fov": FIELD_OF_VIEW,
        "to_world": mi.ScalarTransform4f().look_at(scene.eye, TARGET, (0, 0, 1)),
        "film": film | dict(zip(keys, window, strict=True)),
        "sampler": {"type": "multijitter", "sample_count": count},
    }
    light = np.clip(mi.render(world, sensor=_load(camera), seed=seed).numpy(), 0, 1)
    pixels: NDArray[np.uint8] = np.round(255 * light ** (1 / 2.2)).astype(np.uint8)
    return pixels


def _world(scene: Scene) -> Any:
    parts: dict[str, Any] = {
        "type": "scene",
        # The random numbers follow the blocks, so their size must not depend on the machine.
        "integrator": {"type": "path", "max_depth": 3, "block_size": 32},
        "ground": {
            "type": "rectangle",
            "to_world": mi.ScalarTransform4f().scale(60),
            "bsdf": {"type": "diffuse", "reflectance": 0.75},
        },
        "sky": {"type": "constant", "radiance": _rgb(0.1), "sampling_weight": 0.01},
    }
    for number, (place, power) in enumerate(zip(scene.lights, (0.5, 0.25), strict=True)):
        lamp = {"type": "directional", "direction": (-place).tolist(), "irradiance": _rgb(power)}
        # Sampling each light in proportion to its power takes most of the noise away.
        parts[f"lamp{number}"] = lamp | {"sampling_weight": power}
    return _load(parts | {f"thing{n}": _solid(thing) for n, thing in enumerate(scene.things)})


def _solid(thing: Thing) -> Any:
    color = _rgb([channel / 255 for channel in COLORS[thing.color]])
    metal = {"type": "roughconductor", "alpha": 0.12, "specular_reflectance": color}
    properties, mesh = mi.Properties(), mesh_of(thing.shape)
    matte = {"type": "diffuse", "reflectance": color}
    properties["bsdf"] = _load(metal if thing.is_metal else matte)
    solid = mi.Mesh("", len(mesh.vertices), len(mesh.triangles), properties, mesh.smooth)
    buffers = mi.traverse(solid)
    buffers["vertex_positions"] = thing.vertices.astype(np.float32).ravel()
    buffers["faces"] = mesh.triangles.astype(np.uint32).ravel()
    buffers.update()
    return solid


def _load(description: dict[str, Any]) -> Any:
    return mi.load_dict(description, parallel=False)


def _rgb(value: object) -> dict[str, object]:
    return {"type": "rgb", "value": value}


def start() -> None:
    mi.set_variant("scalar_rgb")
    mi.set_log_level(mi.LogLevel.Error)
    drjit.set_thread_count(1)


if __name__ == "__main__":
    start()
    sys.stdout.buffer.write(safetensors.numpy.save(render(Order(*json.load(sys.stdin)))))
