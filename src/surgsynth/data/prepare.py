"""The prepare stage: users' frames become stores that later stages read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog
from surgsynth.data.frames import FrameReader
from surgsynth.data.images import Shape, fit, fit_mask
from surgsynth.data.item import Item
from surgsynth.data.labelled import read_scene
from surgsynth.data.lens import is_blank, lens_colors
from surgsynth.data.splits import divide_frames, split_labelled
from surgsynth.data.store import FrameStore, Record
from surgsynth.errors import Finding, UserError, refuse
from surgsynth.files import write_json
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for

SPLITS = ("train", "val", "test")
PALETTE_FRAMES, COLORS_PER_FRAME = 20, 100


def prepare_frames(
    sources: list[Source],
    labelled: Source | None,
    shape: Shape,
    settings: Prepare,
    out: Path,
    runtime: Runtime,
) -> None:
    division = divide_frames(sources, labelled, settings.held_out_share)
    refuse("The frames cannot be used", division.errors)
    if settings.max_frames:
        each = max(1, settings.max_frames // len({item.video for item in division.train}))
        limit = min(each, settings.max_frames_per_video or each)
        settings = settings.model_copy(update={"max_frames_per_video": limit})
    reader = FrameReader(shape, settings, runtime.threads)
    for split in SPLITS:
        if labelled:
            # A copy among the training frames must be refused below, not dropped here.
            reader.forget_frames()
        frames = reader.read(division.train if split == "train" else division.reference(split))
        records = (Record(frame.item.patient, frame.origin, frame.image) for frame in frames)
        FrameStore(out / split).write(progress(records, f"{split} frames"))
    refuse("The frames cannot be used", reader.errors)
    _finish(out, division.skipped + reader.skipped)
    np.save(out / "palettes.npy", _palettes(FrameStore(out / "train")))


def prepare_labelled(
    source: Source, shape: Shape, held_out_share: float, out: Path, runtime: Runtime
) -> None:
    catalog = split_labelled(source, held_out_share)
    refuse("The labelled frames cannot be used", catalog.errors)
    for split in SPLITS:
        items = [item for item in catalog.items if (item.split or "train") == split]
        records = _labelled_records(catalog, items, shape, runtime.threads)
        FrameStore(out / split).write(progress(records, f"{split} labelled frames"))
    write_json(out / "classes.json", catalog.table.classes)
    _finish(out, catalog.skipped)


def _labelled_records(
    catalog: Catalog, items: list[Item], shape: Shape, threads: int
) -> Iterator[Record]:
    def read(item: Item) -> Record:
        scene = read_scene(catalog, item)
        return Record(item.patient, item.path, fit(scene.image, shape), fit_mask(scene.mask, shape))

    for record in in_threads(read, items, threads):
        if is_blank(record.image):
            catalog.skipped.append(Finding(record.origin, "black or blank"))
        else:
            yield record


def _finish(out: Path, skipped: list[Finding]) -> None:
    train, *held_out = (FrameStore(out / split) for split in SPLITS)
    for finding in skipped:
        log.debug("Dropped %s", finding)
    if not len(train):
        refuse("No usable training frame is left", skipped[:20])
        raise UserError("No usable training frame is left.")
    refuse(
        "Held-out pictures are among the training frames. Remove their videos, or list them "
        "under `exclude`",
        [finding for store in held_out for finding in train.copies_of(store)],
    )
    dropped = pd.DataFrame(map(asdict, skipped), columns=["file", "reason"], dtype=object)
    dropped.to_csv(out / "dropped.csv", index=False, errors="replace")
    reasons = Counter(finding.reason.split(" of ")[0].split(" (")[0] for finding in skipped)
    log.info(
        "Kept %d training frames of %d patients, and %d held-out frames. Dropped: %s. The log and "
        "dropped.csv name each.",
        len(train),
        len(set(train.cases)),
        sum(map(len, held_out)),
        ", ".join(f"{count} x {reason}" for reason, count in reasons.items()) or "nothing",
    )


def _palettes(store: FrameStore) -> np.ndarray:
    """A sample of each training patient's colours, shaped (patients, colours, 3)."""
    palettes = []
    for case in np.unique(store.cases):
        rng = rng_for("palette", case)
        numbers = np.resize(rng.permutation(np.flatnonzero(store.cases == case)), PALETTE_FRAMES)
        colors = [lens_colors(store.image(number), COLORS_PER_FRAME, rng) for number in numbers]
        palettes.append(rng.permutation(np.concatenate(colors)))
    return np.stack(palettes)
