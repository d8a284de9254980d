"""The single objects in a picture: each one's pixels and, for instruments, kind, parts and tip."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, RootModel

from surgsynth.config.load import validated
from surgsynth.data.images import Shape, of_shape, read_stored, write_png
from surgsynth.data.item import Item
from surgsynth.errors import BadFile
from surgsynth.files import read_json, write_json

NUMBERS, PARTS = "instances", "instance_parts"
# By their value in the map of parts, less one. A hook's working end counts as its jaws.
PART_NAMES = ("shaft", "jaws")
MOST = 65535


class Note(BaseModel):
    id: Annotated[int, Field(ge=1)]
    kind: str | None = None
    # In pixels from the top left corner. It may be hidden, or lie outside the picture.
    tip: tuple[float, float] | None = None
    tip_visible: bool = True


@dataclass(frozen=True)
class Instances:
    # Each object's number, with 0 for none.
    numbers: np.ndarray
    parts: np.ndarray | None = None
    notes: list[Note] = field(default_factory=list)

    def write(self, folder: Path, name: str) -> None:
        kind = np.uint8 if self.numbers.max() < 256 else np.uint16
        write_png(folder / NUMBERS / f"{name}.png", self.numbers.astype(kind))
        if self.parts is not None:
            write_png(folder / PARTS / f"{name}.png", self.parts)
        if self.notes:
            notes = [note.model_dump(exclude_none=True) for note in self.notes]
            write_json(folder / NUMBERS / f"{name}.json", notes)


def read_instances(item: Item, shape: Shape, colors: dict[int, int] | None) -> Instances | None:
    """`colors` numbers the colours of coloured maps. Shared, it keeps them through a clip."""
    if not (file := item.files("instances").get("")):
        return None
    numbers = _whole_numbers(file, shape, {} if colors is None else colors)
    parts = item.files("parts").get("")
    part_map = _whole_numbers(parts, shape, {}).astype(np.uint8) if parts else None
    return Instances(numbers, part_map, read_notes(item))


def read_notes(item: Item) -> list[Note]:
    file = item.files("notes").get("")
    return validated(Notes, read_json(file), str(file)).root if file else []


class Notes(RootModel[list[Note]]):
    pass


def _whole_numbers(file: Path, shape: Shape, colors: dict[int, int]) -> np.ndarray:
    stored = read_stored(file)
    if file.suffix.lower() in (".jpg", ".jpeg"):
        raise BadFile(file, "is a JPEG, which blurs the objects' numbers; save it as PNG")
    if isinstance(stored, Image.Image) and stored.mode in ("RGBA", "LA"):
        stored = np.asarray(stored)[..., :-1] * (np.asarray(stored)[..., -1:] > 0)
    values = of_shape(np.asarray(stored), shape, file)
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if not np.isfinite(values).all() or (values != np.round(values)).any() or values.min() < 0:
        raise BadFile(file, "should hold whole numbers, with 0 for no object")
    if values.ndim == 3:
        used, places = np.unique(values @ np.array([2**32, 2**16, 1]), return_inverse=True)
        numbers = [code and colors.setdefault(code, len(colors) + 1) for code in used.tolist()]
        values = np.array(numbers)[places].reshape(values.shape[:2])
    if values.max() > MOST:
        raise BadFile(file, f"has numbers above {MOST:,}; number the objects from 1")
    return values.astype(np.uint16)
