"""A region as polygons, for a format that has neither masks nor holes."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial import KDTree

from surgsynth.data.images import shape_of

# Corners lie just within their pixel: trainers round them down, and a line still has an area.
INSET = 0.01


def polygons(region: np.ndarray, as_one: bool = False) -> Iterator[np.ndarray]:
    """One for each connected part, in shares of the image, with each hole joined to it.

    An instance that something cuts in two has to stay one, and so its parts get a bridge.
    """
    doubled = region.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    outlines, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)

    def within(parent: int) -> list[int]:
        return np.flatnonzero(tree[0, :, 3] == parent).tolist() if outlines else []

    rings = [
        _joined(outlines[outer][:, 0], [outlines[n][:, 0] for n in within(outer)])
        for outer in within(-1)
    ]
    for ring in map(_corners, [_joined(rings[0], rings[1:])] if as_one and rings else rings):
        yield (ring // 2 + np.where(ring % 2, 1 - INSET, INSET)) / shape_of(region)


def _joined(ring: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    """Holes nearest the outline come first, so that no bridge crosses a hole."""
    outline = KDTree(ring)
    for hole in sorted(holes, key=lambda hole: outline.query(hole)[0].min()):
        gaps, nearest = KDTree(hole).query(ring)
        i, j = gaps.argmin(), nearest[gaps.argmin()]
        ring = np.concatenate([ring[: i + 1], hole[j:], hole[: j + 1], ring[i:]])
    return ring


def _corners(ring: np.ndarray) -> np.ndarray:
    return ring[(ring - np.roll(ring, 1, 0) != np.roll(ring, -1, 0) - ring).any(1)]
