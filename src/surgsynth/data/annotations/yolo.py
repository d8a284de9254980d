"""YOLO's text file for each image: a class's number, then a polygon in shares of the image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from surgsynth.data.annotations.drawing import Drawing, Region
from surgsynth.data.images import Shape
from surgsynth.data.labels import LabelTable
from surgsynth.errors import BadFile
from surgsynth.files import read_bytes

BOX_NUMBERS = 4


def has_polygons(file: str) -> bool:
    return any(len(row) > 6 and row[0].isdigit() for row in _rows(file))


def yolo_drawing(file: str, image: str, names: LabelTable) -> Drawing:
    return Drawing(file, image, list(names.classes), partial(_regions, file, names))


def _rows(file: str) -> list[list[bytes]]:
    lines = read_bytes(Path(file)).removeprefix(b"\xef\xbb\xbf").splitlines()
    return [row for line in lines if (row := line.split())]


def _regions(file: str, names: LabelTable, shape: Shape) -> Iterator[Region]:
    name_of = {index: name for name, index in names.classes.items()}
    for number, *numbers in _rows(file):
        value = int(float(number))
        if value not in names.index_of_value:
            raise BadFile(file, f"has the class {value}, which the list of names lacks")
        # A prediction ends with its confidence.
        points = np.array(numbers[: len(numbers) // 2 * 2], float).reshape(-1, 2)
        if not np.abs(points).max() < 2:
            raise BadFile(file, "has points outside the image; YOLO's run from 0 to 1")
        is_box = points.size == BOX_NUMBERS
        if is_box:
            points = points[0] + points[1] * [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]
        # As Ultralytics draws it.
        region = cv2.fillPoly(
            np.zeros(shape[::-1], np.uint8), [(points * shape).astype(np.int32)], (1,)
        )
        yield None if is_box else name_of.get(names.index_of_value[value], "ignore"), region > 0
