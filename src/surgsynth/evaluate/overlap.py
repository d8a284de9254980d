"""Scores of predicted masks against true ones."""

import warnings

import cv2
import numpy as np
from scipy.special import stdtrit

from surgsynth.data.images import IGNORE

BOOTSTRAP_DRAWS = 2000


def class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Per class, from matrices (..., true, predicted). A class in neither mask is NaN, not 1."""
    hits = confusion.diagonal(axis1=-2, axis2=-1)
    both = confusion.sum(-1) + confusion.sum(-2)
    with np.errstate(invalid="ignore"):
        return {"Dice": 2 * hits / both, "IoU": hits / (both - hits)}


def mean_of_named(per_class: np.ndarray) -> np.ndarray:
    """`other` is most of every picture, and would flatter the mean."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmean(per_class[..., 1:], axis=-1)


def pixel_accuracy(confusion: np.ndarray) -> float:
    return float(confusion.trace() / confusion.sum())


def hausdorff(predicted: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """In pixels, per class. NaN where both masks lack the class; infinite where one does."""
    distances = np.full(classes, np.nan)
    for index in range(classes):
        first, second = (_outline((mask == index) & (true != IGNORE)) for mask in (predicted, true))
        if first.any() and second.any():
            distances[index] = max(_farthest(first, second), _farthest(second, first))
        elif first.any() or second.any():
            distances[index] = np.inf
    return distances


def _outline(region: np.ndarray) -> np.ndarray:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return region & (cv2.erode(region.astype(np.uint8), cross, borderValue=(0,)) == 0)


def _farthest(points: np.ndarray, targets: np.ndarray) -> float:
    away = cv2.distanceTransform((~targets).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return float(away[points].max())


def paired_gain(ours: np.ndarray, baseline: np.ndarray) -> tuple[float, float, float]:
    """The gain in mean Dice with its 95% interval, from matrices (seed, video, true, predicted).

    Videos and seeds are both resampled, and each draw scores the two rows on the same ones.
    """
    seeds, videos = ours.shape[:2]

    def gains(video_counts: np.ndarray) -> np.ndarray:
        pooled = (np.einsum("dv,svtp->dstp", video_counts, row) for row in (ours, baseline))
        mine, theirs = (mean_of_named(class_scores(matrices)["Dice"]) for matrices in pooled)
        return mine - theirs

    gain = float(gains(np.ones((1, videos))).mean())
    if videos < 2:
        return gain, np.nan, np.nan
    rng = np.random.default_rng(0)
    drawn = gains(rng.multinomial(videos, np.full(videos, 1 / videos), BOOTSTRAP_DRAWS))
    drawn = np.take_along_axis(drawn, rng.integers(seeds, size=drawn.shape), 1).mean(1)
    # The draws' own percentiles would be far too close with a handful of videos.
    error = np.nanstd(drawn) * np.sqrt(videos / (videos - 1))
    margin = float(stdtrit(videos - 1, 0.975) * error)
    return gain, gain - margin, gain + margin
