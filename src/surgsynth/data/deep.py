"""Pixels of more than 8 bits, as renderers and sensors store them."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from surgsynth.errors import BadFile

BIT_DEPTHS = (8, 10, 12, 14, 16, 32)
SIBLINGS_READ = 6
# Nothing in one view is this many times as far as its typical point, or as the next farthest.
FAR_BEYOND_MEDIAN, FAR_BEYOND_NEXT = 1000, 5
NEAREST_SHARE = 0.02

Reader = Callable[[Path], np.ndarray]


def srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def eight_bits(pixels: np.ndarray, path: Path, read: Reader) -> np.ndarray:
    """A 16-bit file seldom says how many bits are used, so the brightest of its series decides."""
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels, posinf=1, neginf=0)
        if path.suffix.lower() == ".exr":
            return (srgb(pixels) * 255).round().astype(np.uint8)
    series = _series_in(path.parent, path.parent.stat().st_mtime_ns).get(_series_of(path.name), ())
    peak = max(_peak(pixels), _peak_of(series, read))
    if pixels.dtype.kind == "f" and peak < 2:
        return (pixels.clip(0, 1) * 255).round().astype(np.uint8)
    bits = next((bits for bits in BIT_DEPTHS if peak < 2**bits), 32)
    return (pixels // 2 ** (bits - 8)).clip(0, 255).astype(np.uint8)


def _peak(pixels: np.ndarray) -> float:
    """A float image may have highlights far above its white."""
    sample = np.nan_to_num(pixels[::4, ::4])
    return float(np.percentile(sample, 95) if pixels.dtype.kind == "f" else pixels.max())


def _series_of(name: str) -> str:
    return re.sub(r"\d+", "", name)


@lru_cache(maxsize=256)
def _series_in(folder: Path, stamp: int) -> dict[str, tuple[tuple[Path, int], ...]]:
    """A few files of each series in the folder, with the stamp that keeps their peak current."""
    series = defaultdict(list)
    for file in sorted(folder.iterdir()):
        series[_series_of(file.name)].append((file, stamp))
    return {k: tuple(v[:: -(-len(v) // SIBLINGS_READ)]) for k, v in series.items() if len(v) > 1}


@lru_cache(maxsize=256)
def _peak_of(files: tuple[tuple[Path, int], ...], read: Reader) -> float:
    peaks = [0.0]
    for file, _ in files:
        with suppress(BadFile):
            peaks.append(_peak(read(file)))
    return max(peaks)


def was_hit(depth: np.ndarray, is_float: bool) -> np.ndarray:
    """False where no ray met anything: renderers write infinity, their far plane, or 0."""
    hit = np.isfinite(depth)
    finite = depth if hit.all() else depth[hit]
    nearer = finite[(finite > 0) & (finite < finite.max(initial=0))]
    if nearer.size and np.ptp(nearer):
        farthest = FAR_BEYOND_NEXT * nearer.max()
        if is_float:  # This also catches blends of the far plane with what borders it.
            farthest = min(farthest, FAR_BEYOND_MEDIAN * np.median(nearer))
        hit &= depth <= farthest
        # In a map that was scaled to start at 0, other values come close to it.
        if is_float and nearer.min() > NEAREST_SHARE * depth.max(where=hit, initial=0):
            hit &= depth > 0
    return hit
