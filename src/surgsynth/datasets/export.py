"""A data set in the formats that segmenters are trained from."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.images import IGNORE, shape_of, write_png
from surgsynth.data.labelled import Scene, read_scene
from surgsynth.errors import refuse
from surgsynth.files import atomic, require_new_folder, write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import available_cores


@dataclass(frozen=True)
class Dataset:
    scenes: Iterator[Scene]
    classes: dict[str, int]

    @property
    def objects(self) -> dict[str, int]:
        return {name: index for name, index in self.classes.items() if name != "background"}


def export(dataset: Path, format: str, out: Path) -> None:
    require_new_folder(out)
    catalog = list_labelled(Source(path=dataset))
    refuse("The data set cannot be read", catalog.errors)
    scenes = in_threads(lambda item: read_scene(catalog, item), catalog.items, available_cores())
    with atomic(out) as folder:
        folder.mkdir()
        content = Dataset(progress(scenes, "export", len(catalog.items)), catalog.table.classes)
        WRITERS[format](content, folder)
        if (dataset / "README.md").exists():
            shutil.copyfile(dataset / "README.md", folder / "README.md")


def _coco(dataset: Dataset, out: Path) -> None:
    """One run-length annotation for each class in an image: exact, holes included."""
    from pycocotools import mask as rle

    ids = {name: number for number, name in enumerate(dataset.objects, 1)}
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, scene in enumerate(dataset.scenes, 1):
        write_png(out / "images" / f"{scene.name}.png", scene.image)
        width, height = shape_of(scene.image)
        images.append(
            {"id": number, "file_name": f"{scene.name}.png", "width": width, "height": height}
        )
        for name, index in dataset.objects.items():
            if (region := scene.mask == index).any():
                runs = rle.encode(np.asfortranarray(region, np.uint8))
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": ids[name],
                        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                        "area": int(rle.area(runs)),
                        "bbox": rle.toBbox(runs).tolist(),
                        "iscrowd": 0,
                    }
                )
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (out / "annotations.json").write_text(json.dumps(content))


def _yolo(dataset: Dataset, out: Path) -> None:
    (out / "labels" / "train").mkdir(parents=True)
    for scene in dataset.scenes:
        write_png(out / "images" / "train" / f"{scene.name}.png", scene.image)
        lines = [
            " ".join([str(number), *(f"{value:.6f}" for value in polygon.ravel())]) + "\n"
            for number, index in enumerate(dataset.objects.values())
            for polygon in _polygons(scene.mask == index)
        ]
        (out / "labels" / "train" / f"{scene.name}.txt").write_text("".join(lines))
    # The format demands a `val` entry; it should be pointed at real frames.
    index = {
        "train": "images/train",
        "val": "images/train",
        "names": dict(enumerate(dataset.objects)),
    }
    (out / "data.yaml").write_text(yaml.safe_dump(index, sort_keys=False))


def _polygons(region: np.ndarray) -> Iterator[np.ndarray]:
    """One for each connected part. The format has no holes, so each is joined to the outline."""
    outlines, tree = cv2.findContours(
        region.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    for number, outline in enumerate(outlines):
        if tree[0, number, 3] >= 0 or len(outline) < 3:
            continue
        ring = outline[:, 0]
        for child in np.flatnonzero(tree[0, :, 3] == number).tolist():
            hole = outlines[child][:, 0]
            gaps = ((ring[:, None] - hole) ** 2).sum(2)
            i, j = np.unravel_index(gaps.argmin(), gaps.shape)
            ring = np.concatenate([ring[: i + 1], hole[j:], hole[: j + 1], ring[i:]])
        yield (ring + 0.5) / shape_of(region)


def _nnunet(dataset: Dataset, out: Path) -> None:
    """Labels must be consecutive from a background of 0, with `ignore` the highest."""
    labels = {"background": 0} | {name: n for n, name in enumerate(dataset.objects, 1)}
    lookup = np.zeros(256, np.uint8)
    lookup[list(dataset.objects.values())] = range(1, len(labels))
    lookup[IGNORE] = len(labels)
    count, any_ignored = 0, False
    for scene in dataset.scenes:
        write_png(out / "imagesTr" / f"{scene.name}_0000.png", scene.image)
        write_png(out / "labelsTr" / f"{scene.name}.png", lookup[scene.mask])
        count, any_ignored = count + 1, any_ignored or IGNORE in scene.mask
    description = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": labels | ({"ignore": len(labels)} if any_ignored else {}),
        "numTraining": count,
        "file_ending": ".png",
    }
    write_json(out / "dataset.json", description)


def _huggingface(dataset: Dataset, out: Path) -> None:
    lines = []
    for scene in dataset.scenes:
        Scene(scene.name, scene.image, scene.mask).write(out / "train")
        files = {
            "file_name": f"images/{scene.name}.png",
            "label_file_name": f"masks/{scene.name}.png",
        }
        lines.append(json.dumps(files) + "\n")
    (out / "train" / "metadata.jsonl").write_text("".join(lines))
    write_json(out / "id2label.json", {index: name for name, index in dataset.classes.items()})


WRITERS: dict[str, Callable[[Dataset, Path], None]] = {
    "coco": _coco,
    "yolo": _yolo,
    "nnunet": _nnunet,
    "huggingface": _huggingface,
}
