"""Sheets of small pictures, and masks in colour."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from surgsynth.data.images import IGNORE

CELL_WIDTH, GAP, LINE = 224, 3, 22
DISTINCT = "202020 4e79a7 b0482f 59c14f edc948 f28e2b 30d5e8 b07aa1 ff9da7 9c755f bab0ac 6a3dff"
COLORS = np.array([ImageColor.getrgb(f"#{code}") for code in DISTINCT.split()], np.uint8)


def color_mask(mask: np.ndarray, classes: Mapping[str, int]) -> np.ndarray:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(classes.values()), 0] = _class_colors(len(classes))
    palette[IGNORE] = 255
    return cv2.applyColorMap(mask, palette)


def overlay(image: np.ndarray, mask: np.ndarray, classes: Mapping[str, int]) -> np.ndarray:
    """Class 0 is the background, or `other`, and is left as it is."""
    tinted = cv2.addWeighted(image, 0.55, color_mask(mask, classes), 0.45, 0)
    return cv2.copyTo(tinted, mask, image.copy())


def _class_colors(count: int) -> np.ndarray:
    further = np.random.default_rng(0).integers(40, 240, (count, 3), np.uint8)
    return np.concatenate([COLORS, further])[:count]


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
    for number, (name, color) in enumerate(zip(legend, _class_colors(len(legend)), strict=True)):
        x, y = number % columns * across, bottom + number // columns * LINE
        pen.rectangle((x + 2, y + 4, x + 16, y + 18), tuple(color))
        pen.text((x + 22, y + 3), name, "black", font)
    return sheet
