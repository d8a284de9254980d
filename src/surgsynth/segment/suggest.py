"""`surgsynth suggest`: the frames most worth labelling, with first masks, as CVAT imports them."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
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
from surgsynth.segment.choice import choose_frames
from surgsynth.segment.inputs import list_input
from surgsynth.segment.masks import confidence_of, mask_at
from surgsynth.segment.predictor import Predictor, load_predictor

IMAGES, ANNOTATIONS = "images/default", "annotations/instances_default.json"
CANDIDATES_PER_FRAME, FEWEST_CANDIDATES = 10, 300


@dataclass(frozen=True)
class Candidate:
    name: str
    patient: str
    doubt: float


def suggest(model: Path, source: Path, count: int, out: Path, runtime: Runtime) -> int:
    """Gives the number of frames written, which is lower if the input has no more."""
    require_new_folder(out)
    items, predictor = list_input(source), load_predictor(model, runtime)
    with new_folder(out) as folder:
        pool = folder / "candidates"
        candidates = _candidates(predictor, items, count, pool, runtime.threads)
        patients, doubts = [c.patient for c in candidates], [c.doubt for c in candidates]
        names = [candidates[number].name for number in choose_frames(patients, doubts, count)]
        for name in names:
            (folder / IMAGES / name).parent.mkdir(parents=True, exist_ok=True)
            (pool / "images" / name).rename(folder / IMAGES / name)
        masks = (read_rgb(pool / "masks" / name)[..., 0] for name in names)
        content = _coco(names, masks, Dataset({}, predictor.info.classes).objects)
        (folder / ANNOTATIONS).parent.mkdir()
        (folder / ANNOTATIONS).write_text(json.dumps(content))
        shutil.rmtree(pool)
    return len(names)


def _candidates(
    predictor: Predictor, items: list[Item], count: int, pool: Path, threads: int
) -> list[Candidate]:
    """Screened as for training, so that nobody is asked to label the theatre or sees a name."""
    wanted = max(FEWEST_CANDIDATES, CANDIDATES_PER_FRAME * count)
    each = max(count, -(-wanted // len({item.video for item in items})))
    reader = FrameReader(None, Prepare(max_frames_per_video=each), threads)

    def judge(frame: Frame) -> Candidate:
        name, probabilities = _name(frame), predictor(frame.image)
        write_png(pool / "images" / name, frame.image)
        write_png(pool / "masks" / name, mask_at(probabilities, shape_of(frame.image)))
        return Candidate(name, frame.item.patient, 1 - confidence_of(probabilities))

    found = list(progress(in_threads(judge, reader.read(items), predictor.callers), "read frames"))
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
