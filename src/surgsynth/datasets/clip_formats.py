"""Clips as MP4 files, and in the layout of DAVIS 2017."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from PIL import Image

from surgsynth.data.images import IGNORE
from surgsynth.data.labelled import Scene
from surgsynth.datasets.formats import Dataset, objects_in
from surgsynth.errors import UserError
from surgsynth.files import write_json

# DAVIS's readers look for this folder, whatever the frames' size.
RESOLUTION = "480p"


def _clips(dataset: Dataset) -> Iterator[tuple[str, str, Iterator[Scene]]]:
    for split, scenes in dataset.splits.items():
        for clip, frames in groupby(scenes, lambda scene: scene.name):
            yield split, clip, frames


def write_mp4(dataset: Dataset, out: Path) -> None:
    rate = Fraction(dataset.frames_per_second).limit_denominator(1001)
    for _, clip, frames in _clips(dataset):
        first = next(frames)
        # H.264 needs even sides.
        padding = [(0, side % 2) for side in first.mask.shape] + [(0, 0)]
        with av.open(out / f"{clip}.mp4", "w") as container:
            stream = container.add_stream("libx264", rate, {"crf": "14"})
            codec = stream.codec_context
            codec.height, codec.width = np.pad(first.image, padding).shape[:2]
            for scene in chain([first], frames):
                frame = av.VideoFrame.from_ndarray(np.pad(scene.image, padding, "edge"), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def _palette() -> bytes:
    """Pascal VOC's, which deals each number's bits out to the channels."""
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
    return (bits << np.array([7, 6, 5])[:, None]).sum(1).astype(np.uint8).tobytes()


def write_davis(dataset: Dataset, out: Path) -> None:
    """Each instance, and each organ, keeps the number that it got on first showing."""
    lists: dict[str, list[str]] = {}
    known = {}
    for split, clip, frames in _clips(dataset):
        lists.setdefault(split, []).append(f"{clip}\n")
        images, masks = (out / part / RESOLUTION / clip for part in ("JPEGImages", "Annotations"))
        for folder in (images, masks):
            folder.mkdir(parents=True)
        numbers: dict[tuple[str, int, str | None], int] = {}
        for place, scene in enumerate(frames):
            identities = np.where(scene.mask == IGNORE, scene.mask, 0)
            for one in objects_in(scene, dataset.objects):
                key = one.name, one.number, one.note.kind if one.note else None
                if numbers.setdefault(key, len(numbers) + 1) == IGNORE:
                    raise UserError(f"{clip} has more objects than DAVIS's {IGNORE - 1}.")
                identities[one.region] = numbers[key]
            Image.fromarray(scene.image).save(
                images / f"{place:05d}.jpg", quality=95, subsampling=0
            )
            indexed = Image.fromarray(identities)
            indexed.putpalette(_palette())
            indexed.save(masks / f"{place:05d}.png", compress_level=1)
        known[clip] = {n: {"class": name, "kind": kind} for (name, _, kind), n in numbers.items()}
    (out / "ImageSets/2017").mkdir(parents=True)
    for split, names in lists.items():
        (out / f"ImageSets/2017/{split}.txt").write_text("".join(names), encoding="utf-8")
    write_json(out / "objects.json", known)


CLIP_WRITERS = {"mp4": write_mp4, "davis": write_davis}
