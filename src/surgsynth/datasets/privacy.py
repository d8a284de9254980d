"""Finding generated images that are near copies of a training frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from surgsynth.data.images import read_rgb
from surgsynth.data.signature import COPY_SIMILARITY, nearest, signature
from surgsynth.data.store import FrameStore
from surgsynth.progress import in_threads, progress

# What unrelated frames are taken to reach when no video is held out.
ASSUMED_CHANCE = 0.4
CHUNK = 1024


class PrivacyAudit:
    def __init__(self, frames: Path) -> None:
        self.train = FrameStore(frames / "train").signatures
        held_out = (FrameStore(frames / split).signatures for split in ("val", "test"))
        chance = [self._similarity(next(rows.chunks(CHUNK))) for rows in held_out if len(rows)]
        # How near another patient's frame comes to a training frame, by chance.
        self.chance = float(np.quantile(np.concatenate(chance), 0.99)) if chance else ASSUMED_CHANCE
        self.threshold = min(COPY_SIMILARITY, (1 + self.chance) / 2)

    def _similarity(self, signatures: np.ndarray) -> np.ndarray:
        return nearest(signatures, self.train.chunks())[0]

    def similarities(self, images: Sequence[Path], threads: int) -> np.ndarray:
        results: list[float] = []
        for start in progress(range(0, len(images), CHUNK), "privacy audit"):
            files = images[start : start + CHUNK]
            signatures = in_threads(lambda file: signature(read_rgb(file)), files, threads)
            results.extend(self._similarity(np.stack(list(signatures))))
        return np.array(results)
