"""Wet tissue under a light that sits at the camera."""

import cv2
import numpy as np
from numpy.random import Generator

from surgsynth.simulate.materials import BLOOD, Material
from surgsynth.simulate.mesh import FOCAL, unit
from surgsynth.simulate.raster import View
from surgsynth.simulate.textures import sample_patterns

VESSEL_TINT = np.array([0.22, 0.62, 0.5], np.float32)
LAMP = np.array([0.92, 0.95, 1.1], np.float32)
CREASE_TINT = np.array([0.5, 0.68, 0.68], np.float32)


def picture_coordinates(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = ((np.arange(n, dtype=np.float32) + 0.5 - n / 2) / height for n in (width, height))
    return np.broadcast_to(x, (height, width)), np.broadcast_to(y[:, None], (height, width))


def shade(view: View, materials: list[Material], rng: Generator, detail: float) -> np.ndarray:
    """Colours before exposure. `detail`, from 0 to 1, adds vessels and fine grain."""
    table = np.array([material.numbers() for material in materials], np.float32)
    color, tint, stain = (table[:, i : i + 3].take(view.surface, 0) for i in (0, 3, 6))
    stains, blood, mottle, folds, streaks, lobules, vessels, grain, gloss, metal = (
        column.take(view.surface) for column in table[:, 9:].T
    )
    offsets = rng.random((len(materials), 2), np.float32) * 20
    pattern = sample_patterns(view.uv * rng.uniform(0.7, 1.3) + offsets.take(view.surface, 0))
    grain = grain * detail

    color = _mix(color, tint, 0.4 + 0.35 * pattern["patches"])
    color = _mix(color, stain, 0.85 * _cover(pattern["stains"], stains))
    color = _mix(color, BLOOD.astype(np.float32), 0.8 * _cover(pattern["blood"], blood))
    color *= 1 - (detail * vessels * pattern["vessels"])[..., None] * VESSEL_TINT
    uneven = mottle * pattern["mottle"] + 0.08 * streaks * pattern["streaks"]
    uneven += 0.09 * lobules * pattern["lobules"] + 0.1 * grain * pattern["grain_y"]
    color *= 1 + uneven[..., None] * CREASE_TINT * 1.5

    height = view.depth.shape[0]
    x, y = picture_coordinates(*view.depth.shape)
    ray = unit(np.stack([x, y, np.full_like(x, FOCAL)], -1))
    normal = view.normal.copy()
    normal[..., 0] += folds * pattern["fold_x"] + 0.12 * lobules * pattern["lobules"]
    normal[..., 1] += folds * pattern["fold_y"] + 0.12 * streaks * pattern["streaks"]
    facing = np.abs(np.einsum("...i,...i", unit(normal), ray))
    normal[..., 0] += (0.05 + 0.1 * grain) * (1 - metal) * pattern["grain_x"]
    normal[..., 1] += (0.05 + 0.1 * grain) * (1 - metal) * pattern["grain_y"]
    mirror = np.einsum("...i,...i", unit(normal), ray) ** 2

    log_depth = np.log(view.depth)
    crease = (log_depth - cv2.GaussianBlur(log_depth, (0, 0), height / 30)) * 5
    color *= 1 - crease.clip(0, 0.9)[..., None] * CREASE_TINT
    reach = (np.median(view.depth) / view.depth).clip(0, 1.5) ** rng.uniform(0.7, 1.3)
    light = reach * ray[..., 2] ** rng.uniform(0.5, 3.5)
    diffuse = (1 - metal) * (0.35 + 0.65 * facing) + metal * (0.3 + 0.6 * facing**3)
    # Steel mirrors the tissue beside it, and glints along its length.
    color += (metal * (1 - facing))[..., None] * np.array([0.2, 0, 0], np.float32)
    glint = gloss * np.exp((mirror - 1) * rng.uniform(150, 700)) * 0.6 * 6 ** rng.random()
    sheen = (0.05 + 0.3 * metal) * gloss * np.exp((facing - 1) * 12)
    reflected = (glint + sheen)[..., None] * LAMP
    return (color * diffuse[..., None] + reflected) * light[..., None]


def _mix(color: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    return color + (other - color) * share.clip(0, 1)[..., None]


def _cover(noise: np.ndarray, share: np.ndarray) -> np.ndarray:
    """About `share` of the surface, in spots with soft edges."""
    threshold = -0.6 * np.log((share + 1e-4) / (1 - share))
    return ((noise - threshold) * 1.3 + 0.5).clip(0, 1)
