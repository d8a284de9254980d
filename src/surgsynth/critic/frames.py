"""The critic's real frames, at the working size, with masks in every class that the scenes have."""

from pathlib import Path

import numpy as np

from surgsynth.config.paint import MOST_FRAMES
from surgsynth.data.images import Shape, resize
from surgsynth.data.labelled import Scene
from surgsynth.data.store import FrameStore
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.bank import Bank, spread_over
from surgsynth.segment.labeller import Labeller
from surgsynth.segment.masks import mask_at


def label_by_every_class(
    labeller: Path, frames: Path, tokens: Path, shape: Shape, out: Path, runtime: Runtime
) -> None:
    """Were gauze and fat both `other`, the painter would be free to turn one into the other."""
    model, bank = Labeller(labeller, runtime, merges=False), Bank([tokens])
    store = FrameStore(frames / "train")
    chosen = spread_over(store.cases, MOST_FRAMES)

    def write(job: tuple[int, np.ndarray]) -> None:
        number, probabilities = job
        image = resize(store.image(number), shape)
        Scene(f"{number:07d}", image, mask_at(probabilities, shape)).write(out)

    jobs = ((number, model.read_file(store.image_file(number), bank)) for number in chosen)
    for _ in progress(in_threads(write, jobs, runtime.threads), "label frames", len(chosen)):
        pass
