"""What the laparoscope adds: exposure, white balance, smoke, blur and the lens circle."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from surgsynth.data.images import as_bytes, resize, shape_of
from surgsynth.simulate.shading import picture_coordinates


@dataclass(frozen=True)
class Camera:
    balance: np.ndarray
    lens_radius: float
    lens_centre: np.ndarray
    surround: float

    @classmethod
    def draw(cls, rng: Generator) -> "Camera":
        radius = rng.uniform(0.58, 0.95) if rng.random() < 0.8 else np.inf
        surround = float(rng.choice([0, 0.063]))
        return cls(rng.uniform(0.94, 1.06, 3), radius, rng.normal(0, 0.035, 2), surround)

    def record(self, light: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """The picture, and which of its pixels lie inside the lens."""
        height, width = light.shape[:2]
        x, y = picture_coordinates(height, width)
        radius = np.hypot(x - float(self.lens_centre[0]), y - float(self.lens_centre[1]))
        opening = ((self.lens_radius - radius) * 80 + 0.5).clip(0, 1)
        inside = opening > 0.5
        gain = rng.uniform(0.5, 0.95) / np.percentile(light[..., 0][inside], 88)
        image = light * (gain * self.balance).astype(np.float32)
        if rng.random() < 0.3:
            smoke = resize(rng.random((3, 4), np.float32), shape_of(image)).clip(0, 1)
            image += (0.55 - image) * (smoke * rng.uniform(0.1, 0.45))[..., None]
        image = cv2.GaussianBlur(image, (0, 0), height / 128 * (0.45 + 0.65 * rng.random() ** 4))
        image = self.surround + (image.clip(0, 1) - self.surround) * opening[..., None]
        return as_bytes(image), inside
