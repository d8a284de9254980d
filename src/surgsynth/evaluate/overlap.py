"""Scores of predicted masks against true ones."""

import warnings

import cv2
import numpy as np

from surgsynth.data.images import IGNORE


def class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Per class, from matrices (..., true, predicted).

    A class that the truth lacks is NaN: it could only ever score 0, for a single stray pixel.
    """
    hits, true = confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(-1)
    both = np.where(true > 0, true + confusion.sum(-2), np.nan)
    return {"Dice": 2 * hits / both, "IoU": hits / (both - hits)}


def false_alarms(confusion: np.ndarray) -> np.ndarray:
    """For each class that the truth lacks, the percentage of all pixels that were called so."""
    return np.where(confusion.sum(1) > 0, np.nan, 100 * confusion.sum(0) / confusion.sum())


def confusion_matrix(predicted: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    pairs = (true.astype(int) * classes + predicted)[true != IGNORE]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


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
