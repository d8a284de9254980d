"""Mixing a translation with its scene, organ by organ."""

import cv2
import numpy as np

from surgsynth.data.labelled import Scene
from surgsynth.seeding import rng_for


def blend(scene: Scene, translated: np.ndarray, seed: int) -> np.ndarray:
    """Each class draws its own share, mostly near all or nothing.

    A segmenter then can rely neither on the renderer's look nor on the generator's.
    """
    shares = rng_for(seed, "blend", scene.key).beta(0.5, 0.5, 256).astype(np.float32)
    softness = max(0.7, min(scene.mask.shape) / 400)
    weight = cv2.GaussianBlur(cv2.LUT(scene.mask, shares), (0, 0), softness)
    return cv2.blendLinear(scene.image, translated, weight, 1 - weight)
