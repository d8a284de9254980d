"""Scoring a saved segmenter: on held-out frames, and as the judge of a synthetic set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surgsynth.data.classes import Members
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import fit, read_rgb
from surgsynth.evaluate.overlap import confusion_matrix
from surgsynth.evaluate.scores import save_scores
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.examples import held_out_images, synthetic_images
from surgsynth.segment.masks import mask_at
from surgsynth.segment.predictor import Predictor, load_predictor


def score_segmenter(
    model: Path, labelled: Path, real_classes: Members, split: str, out: Path, runtime: Runtime
) -> None:
    truth, cases = held_out_images(labelled, split, real_classes)
    probabilities = _read(load_predictor(model, runtime), truth.files, runtime)
    save_scores(probabilities, truth, cases, out, runtime.threads)


def score_consistency(
    judge: Path, manifest: Path, scene_classes: Members, samples: int, out: Path, runtime: Runtime
) -> None:
    """How well a segmenter that knows only real frames finds the scenes' labels in a data set."""
    predictor = load_predictor(judge, runtime)
    data = synthetic_images(manifest, scene_classes, predictor.info.size)
    data = replace(data, files=[data.files[i] for i in evenly_spaced(len(data.files), samples)])
    results = progress(_read(predictor, data.files, runtime), "consistency", len(data.files))
    confusion = [
        confusion_matrix(mask_at(one, data.shape), data.mask(number), len(one))
        for number, one in enumerate(results)
    ]
    np.savez(out, confusion=confusion, scenes=[file.stem for file in data.files])


def _read(predictor: Predictor, files: Sequence[Path], runtime: Runtime) -> Iterator[np.ndarray]:
    size = runtime.batch(8)

    def batch(start: int) -> np.ndarray:
        return np.stack(
            [fit(read_rgb(f), predictor.info.size) for f in files[start : start + size]]
        )

    batches = in_threads(batch, range(0, len(files), size), runtime.threads)
    for probabilities in in_threads(predictor.network, batches, predictor.callers):
        yield from probabilities
