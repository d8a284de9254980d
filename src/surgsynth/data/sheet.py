"""Sheets of small pictures, and masks in colour."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from surgsynth.data.images import IGNORE

CELL_WIDTH, GAP, LINE = 224, 3, 22
# These keep their colours whatever their numbers. Red would not show on any other class.
NAMED = {"liver": "b0482f", "gallbladder": "59c14f", "tool": "30d5e8"}
IN_TURN = "202020 4e79a7 edc948 f28e2b b07aa1 ff9da7 9c755f bab0ac 6a3dff"


def color_mask(mask: np.ndarray, classes: Mapping[str, int]) -> np.ndarray:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(classes.values()), 0] = _class_colors(tuple(classes))
    palette[IGNORE] = 255
    return cv2.applyColorMap(mask, palette)


def overlay(image: np.ndarray, mask: np.ndarray, classes: Mapping[str, int]) -> np.ndarray:
    """Class 0 is the background, or `other`, and is left as it is."""
    tinted = cv2.addWeighted(image, 0.55, color_mask(mask, classes), 0.45, 0)
    return cv2.copyTo(tinted, mask, image.copy())


@cache
def _class_colors(names: tuple[str, ...]) -> np.ndarray:
    further = np.random.default_rng(0).integers(40, 240, (len(names), 3), np.uint8)
    unused = chain(map(bytes.fromhex, IN_TURN.split()), further)
    colors = (bytes.fromhex(NAMED[name]) if name in NAMED else next(unused) for name in names)
    return np.array(list(map(list, colors)), np.uint8)


def draw_sheet(
    rows: Sequence[Sequence[np.ndarray]], titles: Sequence[str] = (), legend: Sequence[str] = ()
) -> Image.Image:
    height, width = rows[0][0].shape[:2]
    cell = CELL_WIDTH, round(CELL_WIDTH * height / width)
    across, down, columns = cell[0] + GAP, cell[1] + GAP, max(map(len, rows))
    top = LINE if titles else 0
    bottom = top + len(rows) * down
    sheet = Image.new(
        "RGB", (columns * across, bottom + LINE * -(-len(legend) // columns)), "white"
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for x, title in enumerate(titles):
        pen.text((x * across + 2, 3), title, "black", font)
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            sheet.paste(ImageOps.pad(Image.fromarray(picture), cell), (x * across, top + y * down))
    for number, (name, color) in enumerate(zip(legend, _class_colors(tuple(legend)), strict=True)):
        x, y = number % columns * across, bottom + number // columns * LINE
        pen.rectangle((x + 2, y + 4, x + 16, y + 18), tuple(color))
        pen.text((x + 22, y + 3), name, "black", font)
    return sheet
