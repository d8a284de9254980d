"""Shards become a data set: audited, listed in a manifest, and free of real frames' names."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.images import Shape, opened, pngs_in
from surgsynth.data.instances import read_instances
from surgsynth.data.labelled import scene_name
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.datasets.record import DatasetRecord, real_content_of
from surgsynth.errors import UserError
from surgsynth.files import read_json, write_json
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.translate.runner import LOOK, SUMMARY


def collect_shards(
    shards: list[Path],
    scenes: Path,
    frames: Path,
    method: str,
    recipe: dict[str, Any],
    out: Path,
    runtime: Runtime,
) -> None:
    catalog = list_labelled(Source(path=scenes))
    assemble(shards, catalog, PrivacyAudit(frames), method, recipe, out, runtime.threads)


def assemble(
    shards: list[Path],
    scenes: Catalog,
    audit: PrivacyAudit | None,
    method: str,
    recipe: dict[str, Any],
    out: Path,
    threads: int,
) -> None:
    files = [file for shard in shards for file in pngs_in(shard / "images")]
    similarities = audit.similarities(files, threads) if audit else np.full(len(files), np.nan)
    rows, copies = [], []
    for part in ("images", "masks"):
        (out / part).mkdir(parents=True)
    for file, similarity in progress(zip(files, similarities, strict=True), "collect", len(files)):
        if audit and similarity > audit.threshold:
            copies.append(file.stem)
            continue
        for part in ("images", "masks"):
            shutil.copyfile(file.parents[1] / part / file.name, out / part / file.name)
        with opened(file) as image:
            paths = f"images/{file.name}", f"masks/{file.name}"
            rows.append((file.stem, *paths, *image.size, method, similarity))
    _carry_instances(scenes, [(row[0], (row[3], row[4])) for row in rows], out, threads)
    if copies:
        log.warning("Left out as near copies of training frames: %s", ", ".join(copies))
    if not rows:
        raise UserError("No image is left: each was blank, or a near copy of a training frame.")
    columns = ["scene", "image", "mask", "width", "height", "method", "nearest_real_similarity"]
    summaries = pd.DataFrame(read_json(shard / SUMMARY) for shard in shards)
    facts = summaries.iloc[0].get("facts", {})
    manifest = pd.DataFrame(rows, columns=columns)
    manifest.round(3).to_csv(out / "manifest.csv", index=False)
    write_json(out / "classes.json", scenes.table.classes)
    DatasetRecord(
        method=method,
        images=len(rows),
        blank=sum(map(len, summaries["blank"])),
        seconds_per_image=summaries["seconds"].sum() / summaries["scenes"].sum(),
        privacy=audit.summary(len(copies), max(similarities)) if audit else None,
        recipe=recipe | ({"as_run": facts} if facts else {}),
        real_content=real_content_of(method),
        labelled_patients=recipe.get("labelled_patients", 0),
    ).write(out)


def _carry_instances(
    scenes: Catalog, kept: list[tuple[str, Shape]], out: Path, threads: int
) -> None:
    """No method moves anything, so they come straight from the scenes."""
    items = {scene_name(item): item for item in scenes.items}

    def carry(image: tuple[str, Shape]) -> None:
        name, shape = image
        item = items.get(name) or items[name.rpartition(LOOK)[0]]
        if instances := read_instances(item, shape, None):
            instances.write(out, name)

    for _ in in_threads(carry, kept, threads):
        pass
