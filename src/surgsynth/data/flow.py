"""Optical flow: how far each pixel moves by the next frame, and whether it is hidden there."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from surgsynth.data.images import Shape, shape_of, write_png
from surgsynth.data.item import Item
from surgsynth.data.masks import read_binary
from surgsynth.errors import BadFile

FLOW, OCCLUSIONS = "flow", "occlusions"
# Middlebury's files mark unknown flow by a huge value.
UNKNOWN = 1e6


@dataclass(frozen=True)
class Flow:
    # Shaped (height, width, 2): pixels to the right, and down.
    shift: np.ndarray
    hidden: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        return pixel_grid(shape_of(self.hidden)) + self.shift

    def pull(self, later: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The later frame's values, at the places where they are in this one."""
        return sample(later, self.targets, interpolation)

    def then(self, following: "Flow") -> "Flow":
        lost = self.pull(following.hidden.astype(np.float32)) > 0
        return Flow(self.shift + self.pull(following.shift), self.hidden | lost)

    def reversed(self) -> "Flow":
        """From the next frame to this one. What has just come into view is hidden."""
        width, height = shape_of(self.hidden)
        x, y = np.moveaxis(self.targets[~self.hidden].round().astype(int), 1, 0)
        landed = np.zeros((height, width, 3), np.float32)
        places = y.clip(0, height - 1), x.clip(0, width - 1)
        landed[places] = np.pad(-self.shift[~self.hidden], ((0, 0), (0, 1)), constant_values=1)
        # Rounding leaves single gaps where a surface grows.
        near = cv2.blur(landed, (3, 3))
        shift = np.where(landed[..., 2:] > 0, landed, near / near[..., 2:].clip(0.1))[..., :2]
        return Flow(shift, near[..., 2] < 0.6)

    def write(self, folder: Path, name: str) -> None:
        (folder / FLOW).mkdir(parents=True, exist_ok=True)
        if not cv2.writeOpticalFlow(str(folder / FLOW / f"{name}.flo"), self.shift):
            raise BadFile(folder / FLOW, "cannot be written to; is the disk full?")
        write_png(folder / OCCLUSIONS / f"{name}.png", self.hidden * np.uint8(255))


def pixel_grid(shape: Shape) -> np.ndarray:
    return np.stack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in shape)), -1)


def sample(plane: np.ndarray, places: np.ndarray, interpolation: int) -> np.ndarray:
    return cv2.remap(plane, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def leaves_picture(shift: np.ndarray) -> np.ndarray:
    shape = shape_of(shift)
    x, y = np.moveaxis(pixel_grid(shape) + shift + 0.5, 2, 0)
    return (x < 0) | (x >= shape[0]) | (y < 0) | (y >= shape[1])


def read_flow(item: Item, image: np.ndarray, following: np.ndarray | None) -> Flow:
    """What the files do not give is estimated from the two pictures. A clip's end has only one."""
    shift_file, hidden_file = (item.files(role).get("") for role in (FLOW, OCCLUSIONS))
    shape, is_last = shape_of(image), following is None
    later = image if following is None else following
    shift = _read_shift(shift_file, shape) if shift_file else _estimate(image, later)
    hidden = ~(np.abs(shift) < UNKNOWN).all(2)
    shift[hidden] = 0
    if hidden_file:
        if shape_of(given := read_binary(hidden_file)) != shape:
            raise BadFile(hidden_file, "has another size than its image")
        hidden |= given
    elif is_last:
        hidden[:] = True
    else:
        # Sundaram et al. 2010: where there and back do not cancel, the pixel has been hidden.
        back = Flow(shift, hidden).pull(_estimate(later, image))
        allowed = 0.01 * (shift**2 + back**2).sum(2) + 0.5
        hidden |= ((shift + back) ** 2).sum(2) > allowed
    return Flow(shift, hidden | leaves_picture(shift))


def _read_shift(file: Path, shape: Shape) -> np.ndarray:
    try:
        is_array = file.suffix.lower() == ".npy"
        shift = np.load(file) if is_array else cv2.readOpticalFlow(str(file))
    except (OSError, ValueError, cv2.error):
        shift = None
    if shift is None or shift.shape != (shape[1], shape[0], 2) or shift.dtype.kind != "f":
        wanted = f"{shape[1]} x {shape[0]} x 2 floats"
        raise BadFile(file, f"should be a .flo or .npy file of {wanted}, in pixels")
    return np.ascontiguousarray(shift, np.float32)


def _estimate(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(int(min(image.shape[:2]) > 256))
    return finder.calc(*(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (image, other)), None)  # type: ignore[call-overload]
