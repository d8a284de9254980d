"""One model's masks against the truth, frame by frame, as the tables need them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from surgsynth.data.images import shape_of
from surgsynth.evaluate.overlap import class_scores, confusion_matrix, hausdorff
from surgsynth.progress import in_threads, progress
from surgsynth.segment.examples import LabelledImages
from surgsynth.segment.masks import mask_at


def save_scores(
    probabilities: Iterable[np.ndarray],
    truth: LabelledImages,
    cases: np.ndarray,
    out: Path,
    threads: int,
) -> None:
    def measure(job: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        true, classes = truth.mask(job[0]), len(job[1])
        predicted = mask_at(job[1], shape_of(true))
        return confusion_matrix(predicted, true, classes), hausdorff(predicted, true, classes)

    measured = progress(in_threads(measure, enumerate(probabilities), threads), "score", len(cases))
    confusion, distances = map(np.array, zip(*measured, strict=True))
    np.savez(
        out,
        confusion=confusion,
        hausdorff=distances,
        cases=cases,
        diagonal=np.hypot(*truth.shape),
        dice=class_scores(confusion.sum(0))["Dice"],
    )
