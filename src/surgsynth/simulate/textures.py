"""Seamless patterns that materials are made of."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

SIDE, TEXELS_PER_CM = 512, 24


def sample_patterns(uv: np.ndarray) -> dict[str, np.ndarray]:
    x, y = (np.ascontiguousarray(uv[..., axis] * TEXELS_PER_CM % SIDE) for axis in (0, 1))
    return {
        name: cv2.remap(pattern, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        for name, pattern in _patterns().items()
    }


@cache
def _patterns() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    patterns = {
        "patches": _noise(rng, 16),
        "stains": _noise(rng, 7),
        "blood": _noise(rng, 5, stretch=1.6),
        "mottle": _noise(rng, 3),
        "fold_x": _noise(rng, 4),
        "fold_y": _noise(rng, 3, stretch=2.5),
        "streaks": _noise(rng, 2, stretch=7),
        "grain_x": _noise(rng, 0.8),
        "grain_y": _noise(rng, 0.8, stretch=2),
        "lobules": _lobules(rng),
        "vessels": _vessels(rng),
    }
    return {name: pattern.astype(np.float32) for name, pattern in patterns.items()}


def _noise(rng: Generator, size: float, stretch: float = 1) -> np.ndarray:
    """Unit variance, with features of about `size` texels and fainter ones below."""
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE) * stretch)
    spectrum = (
        np.fft.rfft2(rng.normal(size=(SIDE, SIDE))) / (1 + (6 * size * frequency) ** 2) ** 1.5
    )
    noise = np.fft.irfft2(spectrum)
    return (noise - noise.mean()) / noise.std()


def _lobules(rng: Generator) -> np.ndarray:
    gaps = np.tile((rng.random((SIDE, SIDE)) > 0.006).astype(np.uint8), (3, 3))
    distance = cv2.distanceTransform(gaps, cv2.DIST_L2, 5)[SIDE : 2 * SIDE, SIDE : 2 * SIDE]
    return (distance.mean() - distance) / distance.std()


def _vessels(rng: Generator) -> np.ndarray:
    canvas = np.zeros((3 * SIDE, 3 * SIDE), np.uint8)
    branches = [(rng.uniform(SIDE, 2 * SIDE, 2), rng.normal(0, 0.8), 1.0) for _ in range(70)]
    while branches:
        start, heading, strength = branches.pop()
        headings = heading + np.cumsum(rng.normal(0, 0.35, 12))
        path = (
            start + np.cumsum(np.stack([np.cos(headings), np.sin(headings)], 1), 0) * 5 * strength
        )
        points = [np.vstack([start, path]).astype(np.int32)]
        cv2.polylines(canvas, points, False, (255 * strength,), 1 + (strength > 0.9), cv2.LINE_AA)
        if strength > 0.4:
            forks = rng.integers(12, size=2)
            branches += [(path[i], headings[i] + rng.normal(0, 0.9), strength * 0.7) for i in forks]
    return canvas.reshape(3, SIDE, 3, SIDE).max((0, 2)) / 255
