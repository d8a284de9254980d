"""Labelled images in the formats that segmenters are trained from."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from surgsynth.data.images import IGNORE, shape_of, write_png
from surgsynth.data.instances import PART_NAMES, Instances, Note
from surgsynth.data.labelled import Scene
from surgsynth.datasets.outlines import polygons
from surgsynth.files import write_json

# Names under which a table lists what is no object.
NOT_OBJECTS = ("background", "other", "unlabeled", "unlabelled", "void")


@dataclass(frozen=True)
class Dataset:
    # `train`, and `val` and `test` if it has them. Each is read once.
    splits: dict[str, Iterable[Scene]]
    classes: dict[str, int]
    frames_per_second: float = 25

    @property
    def objects(self) -> dict[str, int]:
        """`other` is the background only where it is numbered as one."""
        return {
            name: index
            for name, index in self.classes.items()
            if name != "background" and (index or name not in NOT_OBJECTS)
        }


@dataclass(frozen=True)
class Found:
    """One instance or, with the number 0, all of a class that is in no instance."""

    name: str
    number: int
    region: np.ndarray
    note: Note | None


def objects_in(scene: Scene, classes: dict[str, int]) -> Iterator[Found]:
    instances = scene.instances or Instances(np.zeros_like(scene.mask))
    notes = {note.id: note for note in instances.notes}
    for name, index in classes.items():
        region = scene.mask == index
        for number in np.flatnonzero(np.bincount(instances.numbers[region])).tolist():
            yield Found(name, number, region & (instances.numbers == number), notes.get(number))


def _coco(dataset: Dataset, out: Path) -> None:
    for split, scenes in dataset.splits.items():
        _coco_split(scenes, dataset.objects, out if split == "train" else out / split)


def _coco_split(scenes: Iterable[Scene], objects: dict[str, int], out: Path) -> None:
    """Masks are run lengths: exact, holes included."""
    ids = {name: number for number, name in enumerate(objects, 1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, scene in enumerate(scenes, 1):
        write_png(out / "images" / f"{scene.name}.png", scene.image)
        width, height = shape_of(scene.image)
        images.append(
            {"id": number, "file_name": f"{scene.name}.png", "width": width, "height": height}
        )
        for one in objects_in(scene, objects):
            own = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[one.name]}
            annotations.append(own | _annotation(scene, one))
    tipped = {one["category_id"] for one in annotations if "keypoints" in one}
    categories = [
        {"id": number, "name": name}
        | ({"keypoints": ["tip"], "skeleton": []} if number in tipped else {})
        for name, number in ids.items()
    ]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (out / "annotations.json").write_text(json.dumps(content))


def _annotation(scene: Scene, one: Found) -> dict[str, object]:
    from pycocotools import mask as rle

    def runs(region: np.ndarray) -> dict[str, object]:
        encoded = rle.encode(np.asfortranarray(region, np.uint8))
        return {"size": encoded["size"], "counts": encoded["counts"].decode()}

    box = list(map(float, cv2.boundingRect(one.region.view(np.uint8))))
    area = np.count_nonzero(one.region)
    annotation = {"segmentation": runs(one.region), "area": int(area), "bbox": box, "iscrowd": 0}
    if one.number:
        kind = {"kind": one.note.kind} if one.note and one.note.kind else {}
        annotation["attributes"] = {"track_id": one.number, **kind}
    if one.number and scene.instances and scene.instances.parts is not None:
        parts = scene.instances.parts * one.region
        annotation["parts"] = {name: runs(parts == n) for n, name in enumerate(PART_NAMES, 1)}
    if one.note and one.note.tip:
        # COCO's flags: 2 if it is seen, 1 if hidden, and 0 if it is not in the picture.
        is_within = all(
            0 <= at < side for at, side in zip(one.note.tip, shape_of(scene.mask), strict=True)
        )
        point = [*one.note.tip, 1 + one.note.tip_visible] if is_within else [0, 0, 0]
        annotation |= {"keypoints": point, "num_keypoints": int(is_within)}
    return annotation


def _yolo(dataset: Dataset, out: Path) -> None:
    ids = {name: number for number, name in enumerate(dataset.objects)}
    for split, scenes in dataset.splits.items():
        (out / "labels" / split).mkdir(parents=True)
        for scene in scenes:
            write_png(out / "images" / split / f"{scene.name}.png", scene.image)
            lines = [
                " ".join([str(ids[one.name]), *(f"{at:.6f}" for at in polygon.ravel())]) + "\n"
                for one in objects_in(scene, dataset.objects)
                for polygon in polygons(one.region, as_one=bool(one.number))
            ]
            (out / "labels" / split / f"{scene.name}.txt").write_text("".join(lines))
    folders = {split: f"images/{split}" for split in dataset.splits}
    index = {"train": None, "val": None} | folders | {"names": dict(enumerate(dataset.objects))}
    (out / "data.yaml").write_text(yaml.safe_dump(index, sort_keys=False))


def _nnunet(dataset: Dataset, out: Path) -> None:
    """Labels must be consecutive from a background of 0, with `ignore` the highest."""
    labels = {"background": 0} | {name: n for n, name in enumerate(dataset.objects, 1)}
    lookup = np.zeros(256, np.uint8)
    lookup[list(dataset.objects.values())] = range(1, len(labels))
    lookup[IGNORE] = len(labels)
    names: dict[str, list[str]] = {"train": [], "val": [], "test": []}
    any_ignored = False
    for split, scenes in dataset.splits.items():
        part = "Ts" if split == "test" else "Tr"
        for scene in scenes:
            write_png(out / f"images{part}" / f"{scene.name}_0000.png", scene.image)
            write_png(out / f"labels{part}" / f"{scene.name}.png", lookup[scene.mask])
            names[split].append(scene.name)
            any_ignored = any_ignored or IGNORE in scene.mask
    description = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": labels | ({"ignore": len(labels)} if any_ignored else {}),
        "numTraining": len(names["train"]) + len(names["val"]),
        "file_ending": ".png",
    }
    write_json(out / "dataset.json", description)
    if names["val"]:
        # nnU-Net makes up a split for any fold that is not listed, and would train on `val`.
        write_json(out / "splits_final.json", [{"train": names["train"], "val": names["val"]}] * 5)


def _huggingface(dataset: Dataset, out: Path) -> None:
    for split, scenes in dataset.splits.items():
        folder, lines = out / ("validation" if split == "val" else split), []
        for scene in scenes:
            Scene(scene.name, scene.image, scene.mask).write(folder)
            files = {
                "file_name": f"images/{scene.name}.png",
                "label_file_name": f"masks/{scene.name}.png",
            }
            lines.append(json.dumps(files) + "\n")
        (folder / "metadata.jsonl").write_text("".join(lines))
    write_json(out / "id2label.json", {index: name for name, index in dataset.classes.items()})


WRITERS: dict[str, Callable[[Dataset, Path], None]] = {
    "coco": _coco,
    "yolo": _yolo,
    "nnunet": _nnunet,
    "huggingface": _huggingface,
}
