"""CVAT's own XML for images."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

from surgsynth.data.annotations.coco import run_lengths
from surgsynth.data.annotations.drawing import Drawing, Region
from surgsynth.data.annotations.labelme import draw
from surgsynth.data.images import Shape
from surgsynth.errors import BadFile
from surgsynth.files import read_bytes

OUTLINES = ("polygon", "mask", "ellipse")


def cvat_drawings(file: str) -> list[Drawing]:
    """None, if the file has boxes or tracks only."""
    try:
        root = ElementTree.fromstring(read_bytes(Path(file)))
    except ElementTree.ParseError as error:
        raise BadFile(file, f"is cut short or not valid XML, at line {error.position[0]}") from None
    drawn = [one.attrib["label"] for one in root.iterfind("image/*") if one.tag in OUTLINES]
    listed = [name.text or "" for name in root.iterfind("meta//labels/label/name")]
    classes = list(dict.fromkeys(listed + drawn))
    return [
        Drawing(
            file,
            image.attrib["name"],
            classes,
            partial(_regions, image),
            (int(image.attrib["width"]), int(image.attrib["height"])),
            is_empty=not any(one.tag in (*OUTLINES, "box") for one in image),
        )
        for image in (root.iterfind("image") if drawn else ())
    ]


def _regions(image: ElementTree.Element, shape: Shape) -> Iterator[Region]:
    for one in sorted(image, key=lambda one: int(one.get("z_order", 0))):
        given = one.attrib
        if one.tag == "polygon":
            pairs = (point.split(",") for point in given["points"].split(";"))
            yield given["label"], draw("polygon", [(float(x), float(y)) for x, y in pairs], shape)
        elif one.tag == "mask":
            left, top, width, height = (int(given[k]) for k in ("left", "top", "width", "height"))
            inside = run_lengths(list(map(int, given["rle"].split(","))), (height, width))
            canvas = Image.new("1", shape)
            canvas.paste(Image.fromarray(inside), (left, top))
            yield given["label"], np.asarray(canvas)
        elif one.tag == "ellipse":
            x, y, a, b, turn = (
                float(given.get(k, 0)) for k in ("cx", "cy", "rx", "ry", "rotation")
            )
            box = (x, y), (2 * a, 2 * b), turn
            yield given["label"], cv2.ellipse(np.zeros(shape[::-1], np.uint8), box, (1,), -1) > 0
        elif one.tag == "box":
            corners = [(float(given[f"x{end}"]), float(given[f"y{end}"])) for end in ("tl", "br")]
            yield None, draw("rectangle", corners, shape)
