"""A small description of a picture's structure, for finding copies.

It survives resizing, recompression and recolouring. Mirror images are tried when comparing.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from surgsynth.data.images import fit
from surgsynth.data.lens import well_inside_lens

WIDTH, HEIGHT = 32, 24
COPY_SIMILARITY = 0.9


def signature(image: np.ndarray) -> np.ndarray:
    probe = fit(image, (4 * WIDTH, 4 * HEIGHT))
    inside = fit(well_inside_lens(probe).astype(np.float32), (WIDTH, HEIGHT)) > 0.99
    weight = inside.astype(np.float32)
    grey = fit(probe.astype(np.float32).mean(2), (WIDTH, HEIGHT))

    def local_mean(values: np.ndarray, sigma: float) -> np.ndarray:
        total = cv2.GaussianBlur(values * weight, (0, 0), sigma)
        return total / (cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6)

    detail = (grey - local_mean(grey, 1.5)) * weight
    # Equalising contrast stops one bright instrument from deciding the match.
    detail /= np.sqrt(local_mean(detail**2, 1.5)) + 0.5
    return (detail / (np.linalg.norm(detail) + 1e-6)).astype(np.float16)


def nearest(queries: np.ndarray, chunks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each query's greatest similarity to any signature in the chunks, and that one's index."""
    best, where = np.full(len(queries), -1.0), np.zeros(len(queries), int)
    views = [queries, queries[:, ::-1], queries[:, :, ::-1], queries[:, ::-1, ::-1]]
    offset = 0
    for chunk in chunks:
        others = chunk.reshape(len(chunk), -1).astype(np.float32)
        for view in views:
            similarity = view.reshape(-1, WIDTH * HEIGHT).astype(np.float32) @ others.T
            closer = similarity.max(1) > best
            best[closer] = similarity.max(1)[closer]
            where[closer] = offset + similarity.argmax(1)[closer]
        offset += len(chunk)
    return best, where
