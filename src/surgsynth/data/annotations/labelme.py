"""labelme's JSON beside each image, drawn as labelme's own converter draws it."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from surgsynth.data.annotations.drawing import Drawing, Region
from surgsynth.data.images import Shape
from surgsynth.files import read_json

LINE_WIDTH, POINT_RADIUS = 10, 5


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def labelme_drawing(file: str, content: dict[str, Any]) -> Drawing:
    """The shapes are read again when painted, so a large set need not fit in memory."""
    names = sorted({str(shape["label"]) for shape in content["shapes"]})
    width, height = content.get("imageWidth"), content.get("imageHeight")
    shape = (int(width), int(height)) if width and height else None
    return Drawing(file, content.get("imagePath") or file, names, partial(_regions, file), shape)


def _regions(file: str, shape: Shape) -> Iterator[Region]:
    for one in read_json(Path(file))["shapes"]:
        points = [(float(x), float(y)) for x, y in one["points"]]
        if one.get("mask"):
            canvas = Image.new("1", shape)
            with Image.open(io.BytesIO(base64.b64decode(one["mask"]))) as patch:
                inside = Image.fromarray(np.asarray(patch.convert("L")) > 0)
            canvas.paste(inside, (int(points[0][0]), int(points[0][1])))
            yield str(one["label"]), np.asarray(canvas)
        else:
            yield str(one["label"]), draw(one.get("shape_type") or "polygon", points, shape)


def draw(kind: str, points: Sequence[tuple[float, float]], shape: Shape) -> np.ndarray:
    canvas = Image.new("1", shape)
    pen = ImageDraw.Draw(canvas)
    if kind == "rectangle":
        xs, ys = zip(*points, strict=True)
        pen.rectangle((min(xs), min(ys), max(xs), max(ys)), fill=1)
    elif kind == "circle":
        pen.circle(points[0], math.dist(*points), fill=1)
    elif kind in ("point", "points"):
        for point in points:
            pen.circle(point, POINT_RADIUS, fill=1)
    elif kind in ("line", "linestrip"):
        pen.line(points, fill=1, width=LINE_WIDTH)
    elif len(points) > 2:
        pen.polygon(points, fill=1, outline=1)
    return np.asarray(canvas)
