"""Finding generated images that are near copies of a training frame."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from surgsynth.data.copies import COPY_SIMILARITY, CopyFinder
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import read_rgb
from surgsynth.data.sketch import SketchFile, sketch
from surgsynth.data.store import FrameStore
from surgsynth.progress import in_threads, progress

# What unrelated frames are taken to reach when no patient is held out.
ASSUMED_CHANCE = 0.25
CHANCE_SAMPLES = 500


class PrivacyAudit:
    def __init__(self, frames: Path) -> None:
        self._scratch = TemporaryDirectory()
        self.finder = CopyFinder(self._sketches(frames / "train"))
        chance = [
            self.finder.nearest(held_out[number])[0]
            for held_out in (self._sketches(frames / split) for split in ("val", "test"))
            for number in evenly_spaced(len(held_out), CHANCE_SAMPLES)
        ]
        # How near another patient's frame comes to a training frame, by chance.
        self.chance = float(np.quantile(chance, 0.99)) if chance else ASSUMED_CHANCE
        self.threshold = min(COPY_SIMILARITY, (1 + self.chance) / 2)

    def _sketches(self, split: Path) -> SketchFile:
        """The frames beside a model of 0.2.0 have none yet."""
        store, made = FrameStore(split), SketchFile(Path(self._scratch.name, split.name))
        if len(store.sketches) == len(store):
            return store.sketches
        for number in range(len(store)):
            made.append(sketch(store.image(number)))
        return made

    def similarities(self, images: Sequence[Path], threads: int) -> np.ndarray:
        results = in_threads(lambda f: self.finder.nearest(sketch(read_rgb(f)))[0], images, threads)
        return np.array(list(progress(results, "privacy audit", len(images))))

    def summary(self, near_copies: int, highest: float) -> dict[str, int | float]:
        return {
            "near_copies": near_copies,
            "threshold": self.threshold,
            "held_out_similarity": self.chance,
            "highest_similarity": highest,
        }
