"""The one place where image files become arrays, and arrays become files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE

from surgsynth.data.deep import eight_bits, was_hit
from surgsynth.errors import BadFile
from surgsynth.files import trouble_with

MAX_PIXELS = 64_000_000
IGNORE = 255
Shape = tuple[int, int]  # width, height


class Unreadable(BadFile):
    """A damaged file: skipped among unlabelled frames, an error elsewhere."""


def refuse_huge(path: object, pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise BadFile(path, f"has more than {MAX_PIXELS:,} pixels; scale it down")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        refuse_huge(path, MAX_PIXELS + 1)
    except (FileNotFoundError, PermissionError) as error:
        raise Unreadable(path, trouble_with(error)) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError, cv2.error):
        raise Unreadable(path, "is truncated or not an image") from None


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open the header only. Failures to decode inside the block name the file."""
    with _decoding(path), Image.open(path) as image:
        refuse_huge(path, image.width * image.height)
        yield image


def read_stored(path: Path) -> np.ndarray | Image.Image:
    """Upright. What has over 8 bits, which Pillow would cut, comes as a grey or RGB array."""
    suffix = path.suffix.lower()
    with _decoding(path):
        if suffix in (".exr", ".npy"):
            return _read_exr(path) if suffix == ".exr" else _read_npy(path)
    if suffix in (".tif", ".tiff") and not _pillow_knows(path):
        return _read_deep(path)
    with opened(path) as image:
        bits = getattr(image, "tag_v2", {}).get(BITSPERSAMPLE, 8)
        if np.max(bits) > 8 or any(";16B" in str(tile.args) for tile in image.tile):
            return _read_deep(path)
        ImageOps.exif_transpose(image, in_place=True)
        return image


def _pillow_knows(path: Path) -> bool:
    """It has no mode for a TIFF of floats in colour."""
    with _decoding(path), suppress(UnidentifiedImageError), Image.open(path):
        return True
    return False


def _read_deep(path: Path) -> np.ndarray:
    with _decoding(path):
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
        if pixels is None:
            raise ValueError
    refuse_huge(path, pixels.shape[0] * pixels.shape[1])
    return pixels[..., 2::-1] if pixels.ndim == 3 else pixels


def _read_npy(path: Path) -> np.ndarray:
    stored = np.load(path, mmap_mode="r").squeeze()
    if stored.ndim != 2 or stored.size > MAX_PIXELS or stored.dtype.kind not in "buif":
        raise BadFile(path, f"should be one plane of at most {MAX_PIXELS:,} numbers")
    return np.array(stored, np.uint8 if stored.dtype == bool else None)


def _read_exr(path: Path, is_depth: bool = False) -> np.ndarray:
    import OpenEXR

    path.open("rb").close()  # OpenEXR would not say why it cannot.
    low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
    refuse_huge(path, int(np.prod(np.subtract(high, low, dtype=np.int64) + 1)))
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    # Layers come as `ViewLayer.Depth.Z`. The combined pass is the picture.
    names = sorted(channels, key=lambda name: (name.count("."), "Combined" not in name))
    ends = {name.rpartition(".")[2].upper(): name for name in reversed(names)}
    depths = [name for name in names if re.search(r"depth|(^|\.)z$", name, re.IGNORECASE)]
    if is_depth and depths:
        chosen = sorted(depths, key=lambda name: ("depth" not in name.lower(), name[-1] == "A"))[:1]
    elif not is_depth and set("RGB") <= set(ends):
        chosen = [ends[end] for end in "RGB"]
    else:
        chosen = [ends.get("R") or min(names, key=lambda name: name[-1] == "A")]
    planes = [channels[name].pixels.astype(np.float32) for name in chosen]
    return np.dstack(planes) if len(planes) > 1 else planes[0]


def _read_array(path: Path) -> np.ndarray:
    return np.asarray(read_stored(path))


def read_rgb(path: Path) -> np.ndarray:
    stored = read_stored(path)
    if isinstance(stored, Image.Image):
        return np.array(stored.convert("RGB"))
    image = eight_bits(stored, path, _read_array)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def read_plane(path: Path, is_depth: bool = False) -> np.ndarray:
    """A depth or edge map of any bit depth, scaled so that its largest value is 1."""
    with _decoding(path):
        stored = _read_exr(path, True) if path.suffix.lower() == ".exr" else read_stored(path)
    stored = np.asarray(stored.convert("L")) if isinstance(stored, Image.Image) else stored
    plane = (stored[..., 0] if stored.ndim == 3 else stored).astype(np.float32)
    if is_depth and 2 * np.count_nonzero(plane < 0) > plane.size:  # OpenGL looks down negative z.
        plane = -plane
    known = was_hit(plane, stored.dtype.kind == "f") if is_depth else np.isfinite(plane)
    plane[~known] = 0
    plane /= max(plane.max(), 0) or 1
    plane[~known] = 1
    return plane.clip(0, 1, plane)


def write_png(path: Path, image: np.ndarray) -> None:
    # cv2.imwrite would only return False on a full disk.
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    _, encoded = cv2.imencode(".png", stored)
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


def of_shape(plane: np.ndarray, shape: Shape, file: Path) -> np.ndarray:
    """A mask or a map, which has to be as large as its image."""
    if shape_of(plane) != shape:
        mine, its = ("{}x{}".format(*one) for one in (shape_of(plane), shape))
        raise BadFile(file, f"is {mine}, but its image is {its}")
    return plane
