"""A data set's card: what a stranger needs to know before training on it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from surgsynth.data.images import IGNORE, opened, pngs_in
from surgsynth.datasets.record import DatasetRecord
from surgsynth.files import read_json
from surgsynth.text import escape_markdown


def write_card(folder: Path, credits: list[str], out: Path, scores: Sequence[str] = ()) -> None:
    record = DatasetRecord.read(folder)
    sections = [
        *_opening(record),
        "## Classes",
        _class_table(folder),
        "## How it was made",
        f"```yaml\n{yaml.safe_dump(record.recipe, sort_keys=False, allow_unicode=True)}```",
        "## Privacy",
        _privacy(record),
        "## Licences",
        "These images derive from the following, whose terms they inherit.",
        "\n".join(f"- {escape_markdown(credit)}" for credit in credits),
        "## Scores",
        *(scores or ["None were measured."]),
    ]
    out.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def write_first_card(record: Path, credits: list[str], out: Path) -> None:
    write_card(record.parent, credits, out)


def _opening(record: DatasetRecord) -> list[str]:
    count = f"{record.images} images, made by surgsynth {record.surgsynth}."
    if record.masks_from == "model":
        return [
            "# Model-labelled laparoscopic frames",
            "**This set holds patients' frames. Keep it private.**",
            f"{count} A model labelled them, and no person has checked the masks. They hold class "
            "indices. `manifest.csv` gives the model's confidence in each frame.",
        ]
    return [
        f"# Synthetic laparoscopic images: {record.method}",
        *["**This set is not shareable: it holds patches of patients' tissue.**"]
        * (not record.is_shareable),
        f"{count} Each has the mask of the simulated scene that it was made from: class indices, "
        f"with {IGNORE} for ignore.",
        *[f"They form clips, each in a folder, at {record.frames_per_second} a second."]
        * bool(record.frames_per_second),
    ]


def _class_table(folder: Path) -> str:
    pixels, images = np.zeros(256), np.zeros(256, int)
    for file in [*pngs_in(folder / "masks"), *folder.glob("*/masks/[!.]*.png")]:
        with opened(file) as mask:
            counts = np.array(mask.histogram())
        pixels += counts
        images += counts > 0
    shares = pixels / pixels.sum()
    rows = [
        f"| {index} | {escape_markdown(name)} | {images[index]} | {shares[index]:.1%} |"
        for name, index in read_json(folder / "classes.json").items()
    ]
    return "\n".join(["| Index | Class | Images | Pixels |", "| ---: | --- | ---: | ---: |", *rows])


def _privacy(record: DatasetRecord) -> str:
    if record.real_content == "frames":
        return "Every image is a real frame. Treat the set as you treat the videos."
    if record.real_content == "tissue":
        return "Its textures are cut from real frames. Treat the set as you treat those frames."
    if (audit := record.privacy) is None:
        return "Not audited: the training frames were not at hand. Audit it before you share it."
    return (
        f"Every image was compared with every training frame, and {audit['near_copies']} near "
        "copies were left out. This does not prove that the rest are anonymous."
    )
