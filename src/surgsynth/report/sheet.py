"""The contact sheet: the same scenes under every method."""

from pathlib import Path

import numpy as np
from PIL import Image

from surgsynth.data.images import opened, pngs_in, read_rgb
from surgsynth.data.sheet import color_mask, draw_sheet
from surgsynth.data.store import FrameStore
from surgsynth.files import read_json

MOST_COLUMNS = 7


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
