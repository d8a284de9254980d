"""The segmenters' augmentation."""

import cv2
import numpy as np
from numpy.random import Generator

from surgsynth.data.images import IGNORE, shape_of


def jitter_color(image: np.ndarray, rng: Generator) -> np.ndarray:
    saturation, contrast, brightness = rng.uniform(0.7, 1.3, 3)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing *= contrast * brightness * rng.uniform(0.9, 1.1, (3, 1))
    offset = np.full((3, 1), (1 - contrast) * brightness * image.mean())
    return cv2.transform(image, np.hstack([mixing, offset]))


def move(image: np.ndarray, mask: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    if rng.random() < 0.5:
        image, mask = image[:, ::-1], mask[:, ::-1]
    width, height = shape = shape_of(image)
    warp = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-20, 20), rng.uniform(0.8, 1.4)
    )
    warp[:, 2] = warp[:, 2] + rng.uniform(-0.1, 0.1, 2) * shape
    moved_mask = cv2.warpAffine(mask, warp, shape, flags=cv2.INTER_NEAREST, borderValue=(IGNORE,))
    return cv2.warpAffine(image, warp, shape), moved_mask
