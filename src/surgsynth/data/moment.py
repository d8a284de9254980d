"""A frame's place in a clip, which is what a translator needs to keep the clip steady."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# From a seed and a shape (channels, height, width), white noise that moves with the surfaces.
Noise = Callable[[int, tuple[int, int, int]], np.ndarray]


@dataclass(frozen=True)
class Moment:
    clip: str
    # The clip's first picture.
    opening: np.ndarray
    noise: Noise
