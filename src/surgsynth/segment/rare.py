"""Keeping small classes from fading in self-training.

On real frames the head finds only the middle of a thin structure, and its own labels would then
teach it that the rest is something else. So before it labels, each small class's odds are raised
until the class covers as much of the frames as of the scenes.
"""

from collections.abc import Sequence

import numpy as np

# Frames that do not show a class at all should not be made to.
MOST_GAIN = 400


def odds_gains(probabilities: np.ndarray, shares: np.ndarray, small: Sequence[int]) -> np.ndarray:
    """From probabilities (class, pixel), and each class's share of the scenes' pixels."""
    gains = np.ones(len(probabilities), np.float32)
    for index in small:
        needed = np.delete(probabilities, index, 0).max(0) / (probabilities[index] + 1e-12)
        gains[index] = np.clip(np.quantile(needed, shares[index]), 1, MOST_GAIN)
    return gains


def with_gains(probabilities: np.ndarray, gains: np.ndarray) -> np.ndarray:
    raised = probabilities * gains[:, None, None]
    return raised / raised.sum(0)
