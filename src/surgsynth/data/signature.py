"""A picture's local structure, which colour and brightness hardly change."""

import cv2
import numpy as np

from surgsynth.data.images import fit
from surgsynth.data.lens import well_inside_lens

WIDTH, HEIGHT = 32, 24


def local_contrast(grey: np.ndarray, weight: np.ndarray, sigma: float, floor: float) -> np.ndarray:
    """Detail of equal strength everywhere, so that one bright instrument decides no match."""
    share = cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6

    def local_mean(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values * weight, (0, 0), sigma) / share

    detail = (grey - local_mean(grey)) * weight
    return detail / (np.sqrt(local_mean(detail**2)) + floor)


def signature(image: np.ndarray) -> np.ndarray:
    """A unit vector. Its product with the next frame's tells how little the view has changed."""
    probe = fit(image, (4 * WIDTH, 4 * HEIGHT))
    inside = fit(well_inside_lens(probe).astype(np.float32), (WIDTH, HEIGHT)) > 0.99
    grey = fit(probe.astype(np.float32).mean(2), (WIDTH, HEIGHT))
    detail = local_contrast(grey, inside.astype(np.float32), 1.5, floor=0.5)
    return (detail / (np.linalg.norm(detail) + 1e-6)).astype(np.float16)
