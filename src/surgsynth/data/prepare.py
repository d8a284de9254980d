"""The prepare stage: users' frames become stores that later stages read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.config.prepare import Prepare, Screening
from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog
from surgsynth.data.frames import FrameReader, by_video, capped, evenly_spaced
from surgsynth.data.images import IGNORE, Shape, fit, fit_mask
from surgsynth.data.item import Item
from surgsynth.data.labelled import read_scene
from surgsynth.data.leakage import REMEDY, copies_between, settle_leaks
from surgsynth.data.lens import lens_colors
from surgsynth.data.screen import PROBES_PER_VIDEO, Screen, Screened, ScreeningSheet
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
    refuse(REMEDY, settle_leaks(division, bool(labelled), settings.screen, runtime.threads))
    reader = FrameReader(shape, capped(settings, division.train), runtime.threads)
    for split in SPLITS:
        reader.forget_frames()  # A split never loses its frames as duplicates of another's.
        frames = reader.read(division.train if split == "train" else division.reference(split))
        records = (Record(frame.item.patient, frame.origin, frame.image) for frame in frames)
        FrameStore(out / split).write(progress(records, f"{split} frames"), runtime.threads)
    refuse("The frames cannot be used", reader.errors)
    _finish(out, division.skipped + reader.skipped, reader.sheet)
    np.save(out / "palettes.npy", _palettes(FrameStore(out / "train")))


def prepare_labelled(
    source: Source,
    shape: Shape,
    held_out_share: float,
    out: Path,
    runtime: Runtime,
    screening: Screening | None = None,
) -> None:
    screening, sheet = screening or Screening(), ScreeningSheet()
    catalog = split_labelled(source, held_out_share)
    refuse("The labelled frames cannot be used", catalog.errors)
    for split in SPLITS:
        items = [item for item in catalog.items if (item.split or "train") == split]
        records = _labelled_records(catalog, items, shape, screening, sheet, runtime.threads)
        FrameStore(out / split).write(
            progress(records, f"{split} labelled frames"), runtime.threads
        )
    write_json(out / "classes.json", catalog.table.classes)
    train, *held_out = (FrameStore(out / split) for split in SPLITS)
    refuse(REMEDY, [finding for store in held_out for finding in copies_between(train, store)])
    _finish(out, catalog.skipped, sheet)


def _labelled_records(
    catalog: Catalog,
    items: list[Item],
    shape: Shape,
    screening: Screening,
    sheet: ScreeningSheet,
    threads: int,
) -> Iterator[Record]:
    def read(screen: Screen, item: Item) -> tuple[Record, Screened]:
        scene = read_scene(catalog, item, with_planes=False)
        screened, mask = screen(scene.image), scene.mask
        if screened.covered is not None:
            mask = np.where(screened.covered, np.uint8(IGNORE), mask)
        image = fit(screened.image, shape)
        return Record(item.patient, item.path, image, fit_mask(mask, shape)), screened

    for video in by_video(items):
        screen = Screen(screening, labelled_probes(catalog, video))
        for record, screened in in_threads(partial(read, screen), video, threads):
            sheet.note(video[0].video, screened)
            if screened.fault:
                catalog.skipped.append(Finding(record.origin, screened.fault))
            else:
                yield record


def labelled_probes(catalog: Catalog, video: list[Item]) -> Iterator[np.ndarray]:
    for number in evenly_spaced(len(video), PROBES_PER_VIDEO):
        yield read_scene(catalog, video[number], with_planes=False).image


def _finish(out: Path, skipped: list[Finding], sheet: ScreeningSheet) -> None:
    train, *held_out = (FrameStore(out / split) for split in SPLITS)
    for finding in skipped:
        log.debug("Dropped %s", finding)
    if not len(train):
        refuse("No usable training frame is left", skipped[:20])
        raise UserError("No usable training frame is left.")
    dropped = pd.DataFrame(map(asdict, skipped), columns=["file", "reason"], dtype=object)
    dropped.to_csv(out / "dropped.csv", index=False, errors="replace")
    reasons = Counter(finding.reason.split(" of ")[0].split(" (")[0] for finding in skipped)
    counted = [f"{why} ({n} times)" if n > 1 else why for why, n in reasons.items()]
    log.info(
        "Kept %d training frames of %d patients, and %d held-out frames. Dropped: %s. The log and "
        "dropped.csv name each.",
        len(train),
        len(set(train.cases)),
        sum(map(len, held_out)),
        "; ".join(counted) or "nothing",
    )
    if sheet.save(out / "screened.png"):
        log.info(
            "Removed overlays from %d frames. screened.png shows those, and frames from "
            "outside the body. Keep it private.",
            sheet.masked,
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
