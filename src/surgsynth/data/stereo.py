"""Robots and 3D scopes record both eyes in one picture. One of them is kept."""

from collections.abc import Iterable
from itertools import product
from typing import Literal

import cv2
import numpy as np

from surgsynth.data.images import resize, shape_of

Packing = Literal["side by side", "stacked"]
PROBE, TILE, DISPARITY = (128, 72), 24, 16
# The correlation above which a typical patch of one half is taken to recur in the other.
SAME_VIEW = 0.6


def packing_of(images: Iterable[np.ndarray]) -> Packing | None:
    """By a vote of the images, as recorders seldom say. Blank ones abstain."""
    votes: list[Packing | None] = []
    for image in images:
        probe = resize(image, (2 * PROBE[0], 2 * PROBE[1])).astype(np.float32)
        beside, above = _likeness(*np.hsplit(probe, 2)), _likeness(*np.vsplit(probe, 2))
        if beside is not None and above is not None:
            best: Packing = "side by side" if beside > above else "stacked"
            # Stripes and colour bars are alike both ways, or to themselves.
            votes.append(best if max(beside, above) > SAME_VIEW > min(beside, above) else None)
    return max([None, *votes], key=votes.count)


def one_eye(image: np.ndarray, packing: Packing | None) -> np.ndarray:
    """The left or upper one. If it was squeezed to half of a usual frame, it is stretched back."""
    width, height = shape_of(image)
    if packing == "side by side":
        eye = image[:, : width // 2]
        return resize(eye, (width, height)) if width < 2 * height else np.ascontiguousarray(eye)
    if packing == "stacked":
        eye = image[: height // 2]
        return resize(eye, (width, height)) if width > height else eye
    return image


def _likeness(first: np.ndarray, second: np.ndarray) -> float | None:
    """How well patches of one recur in the same rows of the other."""
    left, right = (_texture(half) for half in (first, second))
    scores = []
    for y, x in product(range(0, PROBE[1], TILE), range(DISPARITY, PROBE[0] - DISPARITY, TILE)):
        patch = left[y : y + TILE, x : x + TILE]
        if patch.std() > 0.5:
            row = right[y : y + TILE, x - DISPARITY : x + TILE + DISPARITY]
            scores.append(cv2.matchTemplate(row, patch, cv2.TM_CCOEFF_NORMED).max())
    return float(np.median(scores)) if len(scores) > 2 else None


def _texture(half: np.ndarray) -> np.ndarray:
    """The mixed derivative, to which upright and level bars add nothing."""
    return cv2.Sobel(cv2.GaussianBlur(resize(half, PROBE), (0, 0), 1.5), -1, 1, 1)
