"""Which images of a set are measured, and how they are framed."""

from pathlib import Path

import numpy as np

from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import Shape, fit, pngs_in, read_rgb
from surgsynth.data.lens import lens_square
from surgsynth.data.store import FrameStore

# Consecutive frames more alike than this would shrink the balls of density and coverage.
NEAR_DUPLICATE = 0.6


def sample_files(images: Path, name: str, split: str, most: int) -> list[Path]:
    """`images` is the frames for `real` and the held-out `reference`, and otherwise a manifest."""
    if name in ("real", "reference"):
        store = FrameStore(images / (split if name == "reference" else "train"))
        # With a single video nothing is held out, and the training frames have to serve.
        files = thinned(store if len(store) else FrameStore(images / "train"))
    else:
        files = list(pngs_in(images.with_name("images")))
    return [files[i] for i in evenly_spaced(len(files), most)]


def thinned(store: FrameStore) -> list[Path]:
    kept: list[Path] = []
    last = np.zeros(store.signatures[0].size, np.float32)
    for number in range(len(store)):
        current = store.signatures[number].ravel().astype(np.float32)
        if current @ last < NEAR_DUPLICATE:
            kept.append(store.image_file(number))
            last = current
    return kept


def measured_view(file: Path, shape: Shape) -> np.ndarray:
    """At the real frames' resolution, and without the area outside the lens."""
    return lens_square(fit(read_rgb(file), shape))
