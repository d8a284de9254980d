"""Telling the picture from the dark surround of the lens."""

import cv2
import numpy as np

from surgsynth.data.images import resize, resize_mask, shape_of

BRIGHTEST_SURROUND = 48
PROBE_WIDTH = 224


def is_blank(image: np.ndarray) -> bool:
    """Black, or one flat colour."""
    sample = resize(image, (32, 32)).reshape(-1, 3)
    return bool(np.percentile(sample.max(1), 98) < 24 or sample.std(0).max() < 1.5)


def inside_lens(image: np.ndarray) -> np.ndarray:
    width, height = shape_of(image)
    probe_width = min(width, PROBE_WIDTH)
    reach = min(round(3 * width / probe_width), height, width)
    ends = np.r_[:reach, -reach:0]
    corners = resize(image[np.ix_(ends, ends)], (6, 6)).reshape(-1, 3).astype(np.int16)
    surround = np.median(corners, axis=0).astype(np.int16)
    flat = np.mean(np.abs(corners - surround).max(1) <= 4) >= 0.5
    if surround.max() > BRIGHTEST_SURROUND or not flat:
        return np.ones((height, width), bool)
    probe = resize(image, (probe_width, max(4, round(height * probe_width / width))))
    lit = (np.abs(probe - surround).max(2) > 8).astype(np.uint8)
    # Opening removes on-screen text; the hull keeps dark organs that lie inside.
    points = cv2.findNonZero(cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)))
    if points is None:
        return np.ones((height, width), bool)
    hull = cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(points), (1,))
    return resize_mask(hull, (width, height)).astype(bool)


def well_inside_lens(image: np.ndarray) -> np.ndarray:
    """Without the rim, where the surround bleeds into the picture."""
    reach = 2 * max(1, image.shape[0] // 64) + 1
    kernel = np.ones((reach, reach), np.uint8)
    return cv2.erode(inside_lens(image).astype(np.uint8), kernel).astype(bool)


def lens_square(image: np.ndarray) -> np.ndarray:
    """The largest, most central square that holds none of the surround."""
    padded = np.pad(well_inside_lens(image), 1).astype(np.uint8)
    room = cv2.distanceTransform(padded, cv2.DIST_C, 3)[1:-1, 1:-1]
    half = int(room.max()) - 1
    if half < 4:
        return image
    centres = np.argwhere(room == room.max())
    y, x = centres[np.abs(centres - np.array(room.shape) / 2).sum(1).argmin()]
    return image[y - half : y + half + 1, x - half : x + half + 1]


def lens_colors(image: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    inside = well_inside_lens(image)
    pixels = image[inside] if inside.any() else image.reshape(-1, 3)
    return pixels[rng.integers(len(pixels), size=count)]
