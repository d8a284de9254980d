"""What annotation tools save in place of a mask: named regions, to be painted into one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surgsynth.data.images import IGNORE, Shape
from surgsynth.data.labels import BACKGROUND, LabelTable
from surgsynth.errors import BadFile

# A class's name, and where it is. A box that only says "somewhere in here" has no name.
Region = tuple[str | None, np.ndarray]
# What a parser trips over in a file that does not keep to its format.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OSError, OverflowError)
HIDDEN_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class Drawing:
    """One image's annotations."""

    file: str
    # The image, as the file names it.
    image: str
    classes: Sequence[str]
    regions: Callable[[Shape], Iterable[Region]]
    shape: Shape | None = None
    is_empty: bool = False

    def paint(self, shape: Shape, table: LabelTable) -> np.ndarray:
        if self.shape and self.shape != shape:
            mine, its = ("{}x{}".format(*one) for one in (self.shape, shape))
            raise BadFile(self.file, f"was drawn on {mine}, but the image {self.image} is {its}")
        mask = np.full(shape[::-1], table.classes.get(BACKGROUND, _zero(table)), np.uint8)
        owners = np.full(mask.shape, -1, np.int32)
        painted: list[tuple[np.ndarray, int]] = []
        try:
            for name, region in self.regions(shape):
                index = IGNORE if name is None else table.index_of(name)
                if index is None:
                    raise BadFile(self.file, f"has the class `{name}`, which the label table lacks")
                pixels = np.flatnonzero(region.reshape(mask.shape))
                if name is None:
                    mask.flat[pixels[owners.flat[pixels] < 0]] = IGNORE
                else:
                    mask.flat[pixels], owners.flat[pixels] = index, len(painted)
                    painted.append((pixels, index))
        except MALFORMED:
            name = Path(self.image).name
            raise BadFile(self.file, f"has a shape on {name} that cannot be drawn") from None
        # Later regions lie on top, but nobody draws one to have it hidden.
        hidden = [
            (pixels, index)
            for number, (pixels, index) in enumerate(painted)
            if (owners.flat[pixels] != number).sum() > HIDDEN_SHARE * len(pixels)
        ]
        for pixels, index in sorted(hidden, key=lambda region: -len(region[0])):
            mask.flat[pixels] = index
        return mask


def _zero(table: LabelTable) -> int:
    """What is left undrawn, under a table that has no `background`."""
    return 0 if 0 in table.classes.values() else IGNORE
