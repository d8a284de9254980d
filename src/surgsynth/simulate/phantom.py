"""How the phantom departs from the scenes, in the ways that real frames do.

Its organs share one hue and are hard to tell apart, its patterns are fine and not blotchy, and its
camera has a cast, sharpens and adds noise.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from surgsynth.simulate.materials import Material

FLESH = np.array([0.72, 0.36, 0.42])
# How far each tissue's colour moves towards the patient's flesh.
BLUSH = {"gallbladder": 0.6, "liver": 0.35, "fat": 0.35, "gauze": 0.2}
CAST = np.array([1.06, 0.84, 1.0])


def lifelike(materials: dict[str, Material], rng: Generator) -> dict[str, Material]:
    flesh = FLESH * rng.uniform(0.88, 1.12, 3)

    def changed(one: Material) -> Material:
        color, tint, stain = (
            own + (flesh - own) * BLUSH.get(one.label, 0.5)
            for own in (one.color, one.tint, one.stain)
        )
        return replace(
            one,
            color=color,
            tint=tint,
            stain=stain,
            stain_share=one.stain_share / 3,
            blood_share=one.blood_share / 2,
            mottle=one.mottle / 4,
            vessels=1.5 * one.vessels,
            grain=1.3 * one.grain,
        )

    return {name: changed(one) for name, one in materials.items()}


def as_video(image: np.ndarray, rng: Generator) -> np.ndarray:
    levels = image.astype(np.float32)
    levels += 0.8 * (levels - cv2.GaussianBlur(levels, (0, 0), len(image) / 100))
    levels += rng.standard_normal(image.shape[:2], np.float32)[..., None] * 0.025 * levels
    return levels.clip(0, 255).round().astype(np.uint8)
