"""A bank of colour maps, each a 3D lookup table towards one real video."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFilter

from surgsynth.data.lens import inside_lens
from surgsynth.seeding import seed_for

GRID = 33


@dataclass(frozen=True)
class ColorBank:
    tables: np.ndarray
    # The training video that each table leads to.
    cases: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "ColorBank":
        return cls(**np.load(path))

    def save(self, path: Path) -> None:
        np.savez(path, tables=self.tables, cases=self.cases)

    @cached_property
    def _filters(self) -> list[ImageFilter.Color3DLUT]:
        return [ImageFilter.Color3DLUT(GRID, table) for table in self.tables]

    def choose(self, seed: int, name: str) -> int:
        return seed_for(seed, "colors", name) % len(self.tables)

    def apply(self, image: np.ndarray, number: int) -> np.ndarray:
        """The area outside the lens was left out of the fit, and keeps its colour."""
        mapped = np.asarray(Image.fromarray(image).filter(self._filters[number]))
        inside = inside_lens(image)
        if inside.all():
            return mapped
        weight = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), image.shape[0] / 160)
        return cv2.blendLinear(mapped, image, weight, 1 - weight)
