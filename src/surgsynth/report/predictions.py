"""The fast segmenter's masks on real frames. The sheet is private."""

from pathlib import Path

import numpy as np

from surgsynth.data.classes import Members
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import shape_of
from surgsynth.data.sheet import draw_sheet, overlay
from surgsynth.data.store import FrameStore
from surgsynth.runtime import Runtime
from surgsynth.segment.examples import held_out_images
from surgsynth.segment.masks import mask_at
from surgsynth.segment.predictor import load_predictor

FRAMES, ACROSS = 16, 2


def draw_predictions(
    model: Path, frames: Path, real_classes: Members, split: str, out: Path, runtime: Runtime
) -> None:
    """Evenly spaced frames, not chosen ones, of held-out patients where there are any."""
    predictor, store = load_predictor(model, runtime), FrameStore(frames / split)
    truth = held_out_images(frames, split, real_classes)[0] if real_classes else None
    store = store if len(store) else FrameStore(frames / "train")
    classes, groups = predictor.info.classes, []
    for number in evenly_spaced(len(store), FRAMES):
        image = store.image(number)
        masks = [
            mask_at(predictor(image), shape_of(image)),
            *([truth.mask(number)] if truth else []),
        ]
        groups.append([image, *(overlay(image, mask, classes) for mask in masks)])
    rows: list[list[np.ndarray]] = [
        [picture for group in groups[start : start + ACROSS] for picture in group]
        for start in range(0, len(groups), ACROSS)
    ]
    titles = ["frame", "segmenter", "truth"][: len(groups[0])] * ACROSS
    draw_sheet(rows, titles, list(classes)).save(out)
