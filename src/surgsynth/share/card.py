"""A data set's card: what a stranger needs to know before training on it."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from surgsynth.data.images import IGNORE, opened, pngs_in
from surgsynth.files import read_json
from surgsynth.report.formats import escape_markdown
from surgsynth.report.tables import build_tables, read_metrics


def write_card(record: Path, credits: list[str], out: Path, results: Path | None = None) -> None:
    facts = read_json(record)
    method = facts["method"]
    sections = [
        f"# Synthetic laparoscopic images: {method}",
        f"{facts['images']} images, made by surgsynth {facts['surgsynth']}. Each has the mask of "
        f"the simulated scene that it was made from: class indices, with {IGNORE} for ignore.",
        "## Classes",
        _class_table(record.parent),
        "## How it was made",
        f"```yaml\n{yaml.safe_dump(facts['recipe'], sort_keys=False, allow_unicode=True)}```",
        "## Privacy",
        _privacy(facts["privacy"]),
        "## Licences",
        "These images derive from the following, whose terms they inherit.",
        "\n".join(f"- {escape_markdown(credit)}" for credit in credits),
        "## Scores",
        *(_scores(read_metrics(results), method) if results else ["None were measured."]),
    ]
    out.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


def _class_table(folder: Path) -> str:
    pixels, images = np.zeros(256), np.zeros(256, int)
    for file in pngs_in(folder / "masks"):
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


def _privacy(audit: dict[str, float] | None) -> str:
    if audit is None:
        return "Not audited: the training frames were not at hand. Audit it before you share it."
    return (
        f"Every image was compared with every training frame, and {audit['near_copies']} near "
        "copies were left out. This does not prove that the rest are anonymous."
    )


def _scores(metrics: pd.DataFrame, method: str) -> list[str]:
    relevant = metrics[metrics["method"].str.match(rf"(real|{method})(_|$)")]
    return [table.markdown().strip() for table in build_tables(relevant)[:3] if table.rows]
