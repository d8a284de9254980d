"""From a network's probabilities, shaped (classes, h, w), to a mask of any size."""

import cv2
import numpy as np

from surgsynth.data.images import Shape


def mask_at(probabilities: np.ndarray, shape: Shape) -> np.ndarray:
    """Outlines are found after enlarging, so they stay smooth."""
    coarse = probabilities.argmax(0).astype(np.uint8)
    if coarse.shape[::-1] == shape:
        return coarse
    first, *others = np.flatnonzero(np.bincount(coarse.ravel())).tolist()

    def enlarged(index: int) -> np.ndarray:
        return cv2.resize(cv2.convertScaleAbs(probabilities[index], alpha=255), shape)

    best, mask = enlarged(first), np.full(shape[::-1], first, np.uint8)
    for index in others:
        own = enlarged(index)
        # The classes come in rising order, so the maximum is the newest winner.
        np.maximum(mask, (own > best) * np.uint8(index), out=mask)
        np.maximum(best, own, out=best)
    return mask


def confidence_of(probabilities: np.ndarray) -> float:
    """The probability of the chosen class, averaged over the pixels."""
    return float(probabilities.max(0).mean())
