"""A region as polygons, for a format that has neither masks nor holes."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial import KDTree

from surgsynth.data.images import shape_of

# Corners lie just within their pixel: trainers round them down, and a line still has an area.
INSET = 0.01


def polygons(region: np.ndarray) -> Iterator[np.ndarray]:
    """One for each connected part, in shares of the image, with each hole joined to it."""
    doubled = region.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    outlines, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for number, outline in enumerate(outlines):
        if tree[0, number, 3] < 0:
            children = np.flatnonzero(tree[0, :, 3] == number).tolist()
            holes = [outlines[child][:, 0] for child in children]
            ring = _corners(_joined(outline[:, 0], holes))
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
