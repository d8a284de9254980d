"""Sheets of small pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from surgsynth.data.images import IGNORE, opened, pngs_in, read_rgb
from surgsynth.data.store import FrameStore
from surgsynth.files import read_json

CELL_WIDTH, GAP, LINE, MOST_COLUMNS = 224, 3, 22, 7
DISTINCT = "202020 4e79a7 b0482f 59c14f edc948 f28e2b 30d5e8 b07aa1 ff9da7 9c755f bab0ac 6a3dff"
COLORS = np.array([ImageColor.getrgb(f"#{code}") for code in DISTINCT.split()], np.uint8)


def color_mask(mask: np.ndarray, classes: Mapping[str, int]) -> np.ndarray:
    palette = np.zeros((256, 3), np.uint8)
    palette[list(classes.values())] = _class_colors(len(classes))
    palette[IGNORE] = 255
    return palette[mask]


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


def contact_sheet(
    scenes: Path, manifests: list[Path], out: Path, frames: Path | None = None, count: int = 8
) -> None:
    """The first scenes, not chosen ones, under each method. With `frames`, real ones too."""
    folders = [manifest.parent for manifest in manifests if manifest.parent.name != "simulated"]
    classes = read_json(scenes / "classes.json")
    rows: list[list[np.ndarray]] = []
    for file in pngs_in(scenes / "images"):
        versions = [folder / "images" / file.name for folder in folders]
        if len(rows) < count and all(version.exists() for version in versions):
            with opened(scenes / "masks" / file.name) as mask:
                labels = color_mask(np.asarray(mask), classes)
            rows.append([read_rgb(file), labels, *map(read_rgb, versions)])
    titles = ["scene", "mask", *(folder.name for folder in folders)]
    if frames:
        store = FrameStore(frames / "train")
        titles.append("a real frame")
        for number, row in enumerate(rows):
            row.append(store.image(number * len(store) // len(rows)))
    # Many methods wrap onto further sheets below, each of which begins with the scene again.
    parts = np.array_split(range(1, len(titles)), -(-(len(titles) - 1) // MOST_COLUMNS))
    shown, sheets = rows[: max(3, count // len(parts))], []
    for part in parts:
        cells = [[row[n] for n in (0, *part)] for row in shown]
        legend = list(classes) if part is parts[-1] else []
        sheets.append(draw_sheet(cells, [titles[n] for n in (0, *part)], legend))
    whole = Image.new("RGB", (sheets[0].width, sum(sheet.height for sheet in sheets)), "white")
    for number, sheet in enumerate(sheets):
        whole.paste(sheet, (0, sum(above.height for above in sheets[:number])))
    whole.save(out)
