"""A bank of colour maps, each a 3D lookup table towards one real video."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFilter

from surgsynth.data.lens import inside_lens
from surgsynth.progress import in_threads, progress
from surgsynth.seeding import seed_for

GRID = 33


class ColorBank:
    def __init__(self, table_of: Callable[[int], np.ndarray], cases: np.ndarray) -> None:
        """`cases` holds the training video that each table leads to."""
        self.table_of, self.cases = table_of, cases
        self._filter = cache(lambda number: ImageFilter.Color3DLUT(GRID, table_of(number)))

    @classmethod
    def load(cls, path: Path) -> "ColorBank":
        stored = np.load(path)
        return cls(stored["tables"].__getitem__, stored["cases"])

    def save(self, path: Path, threads: int) -> None:
        tables = in_threads(self.table_of, range(len(self.cases)), threads)
        every = np.stack(list(progress(tables, "colour maps", len(self.cases))))
        np.savez(path, tables=every, cases=self.cases)

    def choose(self, seed: int, name: str) -> int:
        return seed_for(seed, "colors", name) % len(self.cases)

    def apply(self, image: np.ndarray, number: int) -> np.ndarray:
        """The area outside the lens was left out of the fit, and keeps its colour."""
        mapped = np.asarray(Image.fromarray(image).filter(self._filter(number)))
        inside = inside_lens(image)
        if inside.all():
            return mapped
        weight = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), image.shape[0] / 160)
        return cv2.blendLinear(mapped, image, weight, 1 - weight)
