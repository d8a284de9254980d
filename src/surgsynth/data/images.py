"""The one place where image files become arrays, and arrays become files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from surgsynth.errors import BadFile

MAX_PIXELS = 64_000_000
IGNORE = 255
Shape = tuple[int, int]  # width, height


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open the header only. Failures to decode inside the block name the file."""
    too_large = BadFile(path, f"has more than {MAX_PIXELS:,} pixels; scale it down")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable(path, f"is truncated or not an image ({error})") from None


class Unreadable(BadFile):
    """A damaged file: skipped among unlabelled frames, an error elsewhere."""


def read_rgb(path: Path) -> np.ndarray:
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            # Pillow's own conversion clips 16-bit greys at 255.
            grey = (np.asarray(image) >> 8).astype(np.uint8)
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        return np.array(image.convert("RGB"))


def read_plane(path: Path) -> np.ndarray:
    """A depth or edge map of any bit depth, scaled so that its largest value is 1."""
    if path.suffix.lower() == ".npy":
        try:
            stored = np.load(path, mmap_mode="r").squeeze()
        except (OSError, ValueError, EOFError) as error:
            raise Unreadable(path, f"is truncated or not an array ({error})") from None
        if stored.ndim != 2 or stored.size > MAX_PIXELS:
            raise BadFile(path, f"should be one plane of at most {MAX_PIXELS:,} values")
        plane = np.array(stored, np.float32)
    else:
        with opened(path) as image:
            plane = np.array(image.convert("F"))
    known = np.isfinite(plane)
    largest = float(plane.max(where=known, initial=0)) or 1.0
    return np.where(known, plane / largest, 1).clip(0, 1).astype(np.float32)


def write_png(path: Path, image: np.ndarray) -> None:
    # cv2.imwrite would only return False on a full disk.
    _, encoded = cv2.imencode(".png", image[..., ::-1] if image.ndim == 3 else image)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.tobytes())


def shape_of(image: np.ndarray) -> Shape:
    return image.shape[1], image.shape[0]


def resize(image: np.ndarray, shape: Shape) -> np.ndarray:
    if shape_of(image) == shape:
        return image
    shrinking = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, shape, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def resize_mask(mask: np.ndarray, shape: Shape) -> np.ndarray:
    # Plain INTER_NEAREST would shift the labels by half a pixel against the image.
    return cv2.resize(mask, shape, interpolation=cv2.INTER_NEAREST_EXACT)


def centre_crop(image: np.ndarray, shape: Shape) -> np.ndarray:
    """The largest centred part that has the proportions of `shape`."""
    width, height = shape_of(image)
    scale = min(width / shape[0], height / shape[1])
    new_width, new_height = max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
    left, top = (width - new_width) // 2, (height - new_height) // 2
    return image[top : top + new_height, left : left + new_width]


def fit(image: np.ndarray, shape: Shape) -> np.ndarray:
    return resize(centre_crop(image, shape), shape)


def fit_mask(mask: np.ndarray, shape: Shape) -> np.ndarray:
    return resize_mask(centre_crop(mask, shape), shape)


def as_bytes(unit_range: np.ndarray) -> np.ndarray:
    return (unit_range.clip(0, 1) * 255).round().astype(np.uint8)


def pngs_in(folder: Path) -> Sequence[Path]:
    """The images of a folder that the workflow wrote."""
    return sorted(folder.glob("[!.]*.png"))
