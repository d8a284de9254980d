"""`surgsynth suggest`: frames to label, with first masks, as CVAT imports them."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from surgsynth.config.prepare import Prepare
from surgsynth.data.frames import Frame, FrameReader
from surgsynth.data.images import read_rgb, shape_of, write_png
from surgsynth.data.item import Item
from surgsynth.datasets.formats import Dataset
from surgsynth.errors import UserError, refuse
from surgsynth.files import new_folder, require_new_folder
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for
from surgsynth.segment.choice import choose_frames
from surgsynth.segment.inputs import list_input
from surgsynth.segment.masks import mask_at
from surgsynth.segment.predictor import load_predictor

IMAGES, ANNOTATIONS = "images/default", "annotations/instances_default.json"
# Screening drops some.
CANDIDATES_PER_FRAME, FEWEST_PER_VIDEO = 4, 10


def suggest(model: Path, source: Path, count: int, out: Path, runtime: Runtime) -> int:
    """Gives the number of frames written, which is lower if the input has no more."""
    require_new_folder(out)
    items, predictor = list_input(source), load_predictor(model, runtime)
    with new_folder(out) as folder:
        pool = folder / "candidates"
        found, patients = zip(*_candidates(items, count, pool, runtime.threads), strict=True)
        names = [found[number] for number in choose_frames(patients, count, rng_for("suggest"))]

        def mask_of(name: str) -> np.ndarray:
            (folder / IMAGES / name).parent.mkdir(parents=True, exist_ok=True)
            image = read_rgb((pool / name).rename(folder / IMAGES / name))
            return mask_at(predictor(image), shape_of(image))

        masks = progress(in_threads(mask_of, names, predictor.callers), "label", len(names))
        content = _coco(names, masks, Dataset({}, predictor.info.classes).objects)
        (folder / ANNOTATIONS).parent.mkdir()
        (folder / ANNOTATIONS).write_text(json.dumps(content))
        shutil.rmtree(pool)
    return len(names)


def _candidates(items: list[Item], count: int, pool: Path, threads: int) -> list[tuple[str, str]]:
    """Names and patients. Screened, so that nobody is asked to label the theatre or sees a name."""
    wanted = CANDIDATES_PER_FRAME * count
    each = max(FEWEST_PER_VIDEO, -(-wanted // len({item.video for item in items})))
    reader = FrameReader(None, Prepare(max_frames_per_video=max(count, each)), threads)

    def keep(frame: Frame) -> tuple[str, str]:
        write_png(pool / _name(frame), frame.image)
        return _name(frame), frame.item.patient

    found = list(progress(in_threads(keep, reader.read(items), threads), "read frames"))
    refuse("The input cannot be used", reader.errors)
    if not found:
        refuse("No usable frame is left", reader.skipped[:20])
        raise UserError("No usable frame is left.")
    if reader.skipped:
        log.info("Left out %d frames or files; `surgsynth check` says why.", len(reader.skipped))
    return found


def _name(frame: Frame) -> str:
    """The input's own path, so that the corrected file is grouped into the same patients."""
    if frame.seconds is None:
        return f"{frame.item.name}.png"
    return str(PurePosixPath(frame.item.name, f"{round(1000 * frame.seconds):09d}.png"))


def _coco(names: list[str], masks: Iterable[np.ndarray], objects: dict[str, int]) -> dict:
    """CVAT makes a brush mask of a crowd's plain run lengths."""
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    ids = {name: number for number, name in enumerate(objects, 1)}
    for number, (file, mask) in enumerate(zip(names, masks, strict=True), 1):
        width, height = shape_of(mask)
        images.append({"id": number, "file_name": file, "width": width, "height": height})
        for name, index in objects.items():
            if (region := mask == index).any():
                place = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[name]}
                annotations.append(place | _crowd(region))
    return {
        "info": {"description": "Frames of patients, model-labelled. Keep them private."},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in ids.items()],
        "images": images,
        "annotations": annotations,
    }


def _crowd(region: np.ndarray) -> dict[str, object]:
    starts = np.flatnonzero(np.diff(region.ravel(order="F"), prepend=False))
    counts = np.diff(starts, prepend=0, append=region.size).tolist()
    return {
        "segmentation": {"size": list(region.shape), "counts": counts},
        "area": int(region.sum()),
        "bbox": list(cv2.boundingRect(region.astype(np.uint8))),
        "iscrowd": 1,
    }
