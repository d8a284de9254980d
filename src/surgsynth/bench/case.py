"""A case of the benchmark: the same job, done by us and by a peer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.images import Shape
from surgsynth.diffusion.control_images import scene_control
from surgsynth.files import write_json
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.render import render_scene


@dataclass(frozen=True)
class Side:
    """Writes into the folder that it is given. Its time is divided by `count` scenes or steps."""

    run: Callable[[Path], None]
    count: int


@dataclass(frozen=True)
class Case:
    name: str
    ours: Side
    peer_name: str
    peer: Side


def write_scenes(folder: Path, count: int, shape: Shape) -> Catalog:
    for number in range(count):
        scene = render_scene(f"{number:04d}", shape, seed=1)
        edges = scene_control("edges", scene, scene.image)[..., 0] / 255
        replace(scene, depth=None, edges=edges).write(folder)
    write_json(folder / "classes.json", CLASSES)
    return list_labelled(Source(path=folder))
