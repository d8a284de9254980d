"""Reading an image together with its mask, depth and edges."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from surgsynth.data.catalog import Catalog
from surgsynth.data.flow import Flow
from surgsynth.data.images import (
    IGNORE,
    as_bytes,
    of_shape,
    read_plane,
    read_rgb,
    resize,
    shape_of,
    write_png,
)
from surgsynth.data.instances import Instances, read_instances
from surgsynth.data.item import Item
from surgsynth.data.labels import LabelTable
from surgsynth.data.masks import Flaws, read_binary, read_mask
from surgsynth.data.moment import Moment
from surgsynth.errors import BadFile


@dataclass(frozen=True)
class Scene:
    """A labelled picture, real or simulated. Depth grows with distance; both maps are 0 to 1."""

    name: str
    image: np.ndarray
    mask: np.ndarray
    depth: np.ndarray | None = None
    edges: np.ndarray | None = None
    instances: Instances | None = None
    # For a frame of a clip.
    flow: Flow | None = None
    moment: Moment | None = None

    @property
    def key(self) -> str:
        """What a translator draws its colours and the like from. A clip's frames share it."""
        return self.moment.clip if self.moment else self.name

    def write(self, folder: Path) -> None:
        file = f"{self.name}.png"
        write_png(folder / "images" / file, self.image)
        write_png(folder / "masks" / file, self.mask)
        if self.depth is not None:
            write_png(folder / "depths" / file, (self.depth * 65535).round().astype(np.uint16))
        if self.edges is not None:
            write_png(folder / "edges" / file, as_bytes(self.edges))
        if self.instances:
            self.instances.write(folder, self.name)
        if self.flow:
            self.flow.write(folder, self.name)


def scene_name(item: Item) -> str:
    return item.name.replace("/", "__")


def read_scene(catalog: Catalog, item: Item, with_planes: bool = True) -> Scene:
    return read_with_flaws(catalog, item, with_planes)[0]


def with_instances(scene: Scene, item: Item, colors: dict[int, int] | None = None) -> Scene:
    return replace(scene, instances=read_instances(item, shape_of(scene.mask), colors))


def read_with_flaws(catalog: Catalog, item: Item, with_planes: bool = True) -> tuple[Scene, Flaws]:
    image = read_rgb(Path(item.path))
    mask, flaws = _read_labels(catalog, item, image)
    inverse = catalog.source.inverse_depth
    planes = {
        role: resize(read_plane(path, role == "depths" and not inverse), shape_of(image)).clip(0, 1)
        for role in (("depths", "edges") if with_planes else ())
        for path in item.files(role).values()
    }
    depth = planes.get("depths")
    if depth is not None and inverse:
        depth = 0.05 / np.maximum(depth, 0.05)
    return Scene(scene_name(item), image, mask, depth, planes.get("edges")), flaws


def _read_labels(catalog: Catalog, item: Item, image: np.ndarray) -> tuple[np.ndarray, Flaws]:
    table, files = catalog.table, item.files("masks")
    if item.drawing:
        return item.drawing.paint(shape_of(image), table), Flaws()
    if "" not in files:
        return _join_binary(files, table, image), Flaws()
    own_file = (item.companions or {}).get(("table", ""), next(iter(catalog.found_tables), ""))
    own = catalog.own_tables.get(own_file, table)
    mask, flaws = read_mask(files[""], own)
    if own.classes != table.classes:
        lookup = np.full(256, IGNORE, np.uint8)
        lookup[list(own.classes.values())] = [table.classes[name] for name in own.classes]
        mask = lookup[mask]
    return of_shape(mask, shape_of(image), files[""]), flaws


def _join_binary(files: dict[str, Path], table: LabelTable, image: np.ndarray) -> np.ndarray:
    mask, claimed = np.zeros(image.shape[:2], np.uint8), np.zeros(image.shape[:2], bool)
    for label, path in files.items():
        if (index := table.index_of(label)) is None:
            raise BadFile(path, f"is a mask of `{label}`, which the label table lacks")
        organ = of_shape(read_binary(path), shape_of(image), path)
        mask[organ] = index
        mask[organ & claimed] = IGNORE
        claimed |= organ
    return mask
