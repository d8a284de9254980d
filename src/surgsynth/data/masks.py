"""Mask files, decoded through a label table into class indices."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from surgsynth.data.deep import srgb
from surgsynth.data.images import IGNORE, read_stored
from surgsynth.data.labels import COLOR, LabelTable, describe, pack, unpack
from surgsynth.errors import BadFile

UNKNOWN = -1
# A blend of two classes lies within this many pixels of both.
BLEND_REACH = 3
# A value that the table lacks is a stray up to this many pixels, or this share of the mask.
STRAY_PIXELS, STRAY_SHARE, ALL_STRAYS_SHARE = 16, 0.0005, 0.01
# Blender dithers 8-bit colours by default.
DITHER = 2
# Beyond this many distinct values it is a photograph, or a map of something else.
MOST_VALUES = 20_000


@dataclass
class Flaws:
    """Pixels that had a value which the table lacks, and are ignored."""

    blended: int = 0
    strays: Counter[float] = field(default_factory=Counter)


def read_mask(path: Path, table: LabelTable) -> tuple[np.ndarray, Flaws]:
    places, values = _read_values(path, table)
    indices = np.array([table.index_of_value.get(v, UNKNOWN) for v in values], np.int16)  # type: ignore[call-overload]
    mask = indices.take(places)
    if UNKNOWN not in indices:
        return mask.astype(np.uint8), Flaws()
    unknown = mask == UNKNOWN
    blended = unknown & _between_classes(mask)
    counts = np.bincount(places[unknown & ~blended], minlength=len(values))
    flaws = Flaws(int(blended.sum()))
    for place in np.flatnonzero(counts):
        flaws.strays[values[place]] += int(counts[place])
    limit = max(STRAY_PIXELS, STRAY_SHARE * mask.size)
    large = [value for value, count in flaws.strays.most_common() if count > limit]
    if large or flaws.strays.total() > ALL_STRAYS_SHARE * mask.size:
        named = large or [value for value, _ in flaws.strays.most_common()]
        shown = ", ".join(map(describe, named[:5])) + " and more" * (len(named) > 5)
        raise BadFile(path, f"holds {shown}, which the label table lacks")
    if flaws.blended > limit and max(values) < COLOR:
        # A blend of two greys may happen to be a third class's grey.
        grey, around = np.array(values, np.float32)[places], np.ones((3, 3), np.uint8)
        slope = (cv2.erode(grey, around) < grey) & (grey < cv2.dilate(grey, around))
        unknown |= slope
    return np.where(unknown, IGNORE, mask).astype(np.uint8), flaws


def read_binary(path: Path) -> np.ndarray:
    stored = _read_lossless(path)
    pixels = np.asarray(stored.convert("L")) if isinstance(stored, Image.Image) else stored
    return np.atleast_3d(pixels).max(2) > 0


def _between_classes(mask: np.ndarray) -> np.ndarray:
    window = np.ones((2 * BLEND_REACH + 1,) * 2, np.uint8)
    lowest = cv2.erode(np.where(mask == UNKNOWN, np.int16(IGNORE + 1), mask), window)
    return lowest < cv2.dilate(mask, window)


def _read_lossless(path: Path) -> np.ndarray | Image.Image:
    stored = read_stored(path)
    if isinstance(stored, Image.Image) and stored.format in ("JPEG", "MPO"):
        raise BadFile(path, "is a JPEG, which blurs label values; export the mask again as PNG")
    return stored


def _read_values(path: Path, table: LabelTable) -> tuple[np.ndarray, list[float]]:
    """The mask values in use, and each pixel's place among them."""
    stored, known = _read_lossless(path), table.index_of_value
    if isinstance(stored, np.ndarray):
        places, used = _distinct(stored, path)
        return places, [_deep_value(one, table, stored.dtype.kind == "f") for one in used]
    if stored.mode == "1":
        return np.asarray(stored).astype(bool).astype(np.uint8), [0, 1 if 1 in known else 255]
    if stored.mode not in ("L", "LA", "P", "PA"):
        packed = np.asarray(stored.convert("RGBX")).view("<u4")[..., 0] & 0xFFFFFF
        places, used = _distinct(packed, path)
        values = [_undithered(pack(n & 255, n >> 8 & 255, n >> 16), table) for (n,) in used]
    else:
        levels = stored.getchannel(0)
        is_used = np.array(levels.histogram()) > 0
        places = cv2.LUT(np.asarray(levels), (is_used.cumsum() - 1).astype(np.uint8))
        values = np.flatnonzero(is_used).tolist()
        if stored.mode.startswith("P"):
            return places, list(_palette_values(stored.getpalette() or [], values, table))
    # CVAT can store each class's line number in place of its colour.
    by_index = {index: value for value, index in known.items()}
    has_colors = max(known) >= COLOR
    if has_colors and not set(values) <= set(known) and set(values) <= set(by_index):
        values = [by_index[value] for value in values]
    return places, list(values)


def _distinct(pixels: np.ndarray, path: Path) -> tuple[np.ndarray, list[list]]:
    """Masks come in runs, so only the first pixel of each is sorted."""
    flat = np.nan_to_num(pixels).reshape(pixels.shape[0] * pixels.shape[1], -1)
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(1)])
    firsts = flat[starts]
    if firsts.shape[1] == 1:
        used, places = np.unique(firsts[:, 0], return_inverse=True)
    else:
        used, places = np.unique(firsts, axis=0, return_inverse=True)
    if len(used) > MOST_VALUES:
        raise BadFile(path, f"holds {len(used):,} different values, so it is not a mask")
    lengths = np.diff(starts, append=len(flat))
    every = np.repeat(places.ravel().astype(np.int32), lengths).reshape(pixels.shape[:2])
    return every, used.reshape(len(used), -1).tolist()


def _deep_value(channels: list[float], table: LabelTable, is_float: bool) -> float:
    """An index as it stands, or a grey or colour that was scaled to 16 bits, or to 0 to 1."""
    is_grey = len(set(channels)) == 1
    rgb = np.resize(np.array(channels, float), 3)
    if is_grey and channels[0] in table.index_of_value:
        return int(channels[0])
    if is_grey and channels[0] == -1:
        return IGNORE
    if rgb.min() < 0 or rgb.max() > 65535:
        return min(channels[0], COLOR - 1) if is_grey else -2
    if is_float and rgb.max() <= 1:
        readings = [255 * rgb, 255 * srgb(rgb)]
    else:
        readings = [rgb / 257 if rgb.max() > 255 else rgb]
    values = [_undithered(pack(*map(int, one.round())), table) for one in readings]
    if is_grey and max(table.index_of_value) < COLOR:
        # Among indices, what is only near a value is a blend.
        values = [v for v, one in zip(values, readings, strict=True) if abs(one[0] - v) < 0.05]
    otherwise = channels[0] if is_grey else values[0]
    return next((value for value in values if value in table.index_of_value), otherwise)


def _undithered(value: int, table: LabelTable) -> int:
    known = table.index_of_value
    if value in known or max(known) < COLOR:
        return value
    red, green, blue = unpack(value)
    near = [
        one
        for one, (r, g, b) in zip(known, map(unpack, known), strict=True)
        if abs(r - red) <= DITHER and abs(g - green) <= DITHER and abs(b - blue) <= DITHER
    ]
    is_index = red == green == blue and red < len(table.classes)
    return near[0] if len(near) == 1 and not is_index else value


def _palette_values(palette: list[int], used: list[int], table: LabelTable) -> list[int]:
    """A palette holds the labels, or only makes the indices visible."""
    colors, known = palette + [0] * 768, set(table.index_of_value)
    shown = [pack(*colors[3 * index : 3 * index + 3]) for index in used]
    if max(known) >= COLOR:  # Pascal VOC gives its ignored pixels a colour of their own.
        return [v if v in known or n != IGNORE else n for n, v in zip(used, shown, strict=True)]
    black_and_white_indices = set(used) <= known and set(shown) <= {0, 255}
    return shown if set(shown) <= known and not black_and_white_indices else used
