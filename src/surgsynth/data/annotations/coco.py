"""COCO, with polygons or run lengths, as CVAT, Label Studio and Roboflow write it."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from surgsynth.data.annotations.drawing import Drawing, Region
from surgsynth.data.images import Shape

Annotation = dict[str, Any]


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def coco_drawings(file: str, content: dict[str, Any]) -> list[Drawing]:
    """None, if the file has boxes or key points only."""
    of_image = defaultdict(list)
    for annotation in content["annotations"]:
        of_image[str(annotation["image_id"])].append(annotation)
    if of_image and not any(one.get("segmentation") for one in content["annotations"]):
        return []
    categories = sorted(content["categories"], key=lambda category: int(category["id"]))
    names = {str(category["id"]): str(category["name"]) for category in categories}
    used = {names[str(one["category_id"])] for one in content["annotations"]}
    # Roboflow lists the project itself as a category, above the others.
    groups = {c.get("supercategory") for c in categories if c.get("supercategory") != c["name"]}
    classes = [name for name in names.values() if name in used or name not in groups]
    return [
        Drawing(
            file,
            image["file_name"],
            classes,
            partial(_regions, of_image[str(image["id"])], names),
            (int(image["width"]), int(image["height"])) if image.get("width") else None,
            is_empty=not of_image[str(image["id"])],
        )
        for image in content["images"]
    ]


def _regions(
    annotations: list[Annotation], names: dict[str, str], shape: Shape
) -> Iterator[Region]:
    for annotation in annotations:
        if outline := annotation.get("segmentation"):
            yield names[str(annotation["category_id"])], _decode(outline, shape)
        elif annotation.get("bbox") and not annotation.get("keypoints"):
            x, y, width, height = annotation["bbox"]
            corners = [x, y, x + width, y, x + width, y + height, x, y + height]
            yield None, _decode([corners], shape)


def _decode(outline: Any, shape: Shape) -> np.ndarray:
    from pycocotools import mask as rle

    width, height = shape
    if isinstance(outline, dict):
        if list(outline["size"]) != [height, width]:
            raise ValueError
        if isinstance(counts := outline["counts"], list):
            return run_lengths(counts, (width, height)).T
        runs = outline
    else:
        parts = outline if isinstance(outline[0], list) else [outline]
        polygons = [np.ravel(part).astype(float) for part in parts if np.size(part) >= 6]
        if not polygons:
            return np.zeros((height, width), bool)
        # pycocotools takes memory by the length of an outline, wherever that runs.
        if not all(np.abs(polygon).max() < 10 * max(shape) for polygon in polygons):
            raise ValueError
        runs = rle.merge(rle.frPyObjects([polygon.tolist() for polygon in polygons], height, width))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return rle.decode(runs) > 0


def run_lengths(counts: list[int], shape: tuple[int, int]) -> np.ndarray:
    """Runs of off and on, row by row."""
    if sum(counts) != shape[0] * shape[1]:
        raise ValueError
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(shape)
