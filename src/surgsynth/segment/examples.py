"""Images with masks, read from the workflow's folders as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surgsynth.data.classes import Members, class_lookup
from surgsynth.data.images import Shape, fit, fit_mask, opened, pngs_in, read_rgb, shape_of
from surgsynth.data.store import FrameStore
from surgsynth.errors import UserError
from surgsynth.files import read_json


@dataclass(frozen=True)
class LabelledImages:
    files: Sequence[Path]
    # From a stored value to a class.
    lookup: np.ndarray
    shape: Shape

    def mask(self, number: int) -> np.ndarray:
        file = self.files[number]
        with opened(file.parents[1] / "masks" / file.name) as mask:
            return self.lookup[fit_mask(np.asarray(mask), self.shape)]

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        return fit(read_rgb(self.files[number]), self.shape), self.mask(number)


def synthetic_images(manifest: Path, classes: Members, shape: Shape) -> LabelledImages:
    lookup = class_lookup(classes, read_json(manifest.with_name("classes.json")))
    return LabelledImages(pngs_in(manifest.with_name("images")), lookup, shape)


def real_images(
    labelled: Path, split: str, classes: Members, shape: Shape, patients: int | None = None
) -> LabelledImages:
    """Of the first `patients` only, if that is given."""
    store = FrameStore(labelled / split)
    files = [
        store.image_file(n)
        for n, case in enumerate(store.cases)
        if patients is None or case < patients
    ]
    return LabelledImages(files, class_lookup(classes, read_json(labelled / "classes.json")), shape)


def held_out_images(
    labelled: Path, split: str, classes: Members
) -> tuple[LabelledImages, np.ndarray]:
    """At their stored size, with each one's patient."""
    store = FrameStore(labelled / split)
    if not len(store):
        raise UserError(f"No labelled frame of the {split} split is usable, so none can be scored.")
    return real_images(labelled, split, classes, shape_of(store.image(0))), store.cases


def patients_within(labelled: Path, budget: int | None) -> int:
    available = len(set(FrameStore(labelled / "train").cases))
    return available if budget is None else min(budget, available)
