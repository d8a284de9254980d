"""The clips stage: one method on every clip, as a data set."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from surgsynth.clips.steady import Translated, frame_by_frame, steadily
from surgsynth.data.catalog import Catalog
from surgsynth.data.clips import read_clip, written_clips
from surgsynth.data.images import opened, pngs_in
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene
from surgsynth.datasets.card import write_card
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.datasets.record import DatasetRecord, real_content_of
from surgsynth.errors import UserError
from surgsynth.files import remove, write_json
from surgsynth.progress import in_threads, log, progress
from surgsynth.runtime import Runtime
from surgsynth.translate.shard import build_translator


def translate_clips(
    scenes: Path,
    count: int | None,
    builder: str,
    options: dict[str, Any],
    carry: float | None,
    out: Path,
    runtime: Runtime,
    **files: Path,
) -> float:
    """With no `carry`, each frame is translated as a still, for comparison. Gives the seconds."""
    translator = build_translator(builder, options | files, runtime)
    (catalog, clips), started = written_clips(scenes, count), time.perf_counter()

    def translated() -> Iterator[tuple[Scene, Path]]:
        for clip, items in clips.items():
            frames = _named(clip, catalog, items)
            results: Iterator[Translated]
            if carry is None:
                # These are only scored.
                stills = frame_by_frame(translator, frames)
                results = ((replace(s, depth=None, instances=None), image) for s, image in stills)
            else:
                results = steadily(translator, clip, frames, carry)
            for scene, image in results:
                yield replace(scene, name=scene.name.rpartition("/")[2], image=image), out / clip

    written = in_threads(lambda job: job[0].write(job[1]), translated(), runtime.threads)
    for _ in progress(written, "translate clips", sum(map(len, clips.values()))):
        pass
    write_json(out / "classes.json", catalog.table.classes)
    return time.perf_counter() - started


def _named(clip: str, catalog: Catalog, items: list[Item]) -> Iterator[Scene]:
    return (replace(scene, name=f"{clip}/{scene.name}") for scene in read_clip(catalog, items))


def make_clips(
    frames: Path,
    recipe: dict[str, Any],
    credits: list[str],
    frames_per_second: float,
    out: Path,
    runtime: Runtime,
    **translation: Any,
) -> None:
    """A clip goes whole if any frame of it is a near copy of a training frame."""
    seconds = translate_clips(out=out, runtime=runtime, **translation)
    audit, method = PrivacyAudit(frames), recipe["method"]
    rows, copies, highest, count = [], [], 0.0, 0
    for folder in sorted(path for path in out.iterdir() if path.is_dir()):
        files = pngs_in(folder / "images")
        similarities = audit.similarities(files, runtime.threads)
        highest, count = max(highest, *similarities), count + len(files)
        if similarities.max() > audit.threshold:
            copies.append(folder.name)
            remove(folder)
            continue
        with opened(files[0]) as image:
            shape = image.size
        for file, similarity in zip(files, similarities, strict=True):
            paths = (f"{folder.name}/{part}/{file.name}" for part in ("images", "masks"))
            rows.append((folder.name, int(file.stem), *paths, *shape, method, similarity))
    if copies:
        log.warning("Left out for near copies of training frames: %s", ", ".join(copies))
    if not rows:
        raise UserError("No clip is left: each held a near copy of a training frame.")
    columns = ["clip", "frame", "image", "mask", "width", "height", "method"]
    manifest = pd.DataFrame(rows, columns=[*columns, "nearest_real_similarity"])
    manifest.round(3).to_csv(out / "manifest.csv", index=False)
    DatasetRecord(
        method=method,
        images=len(rows),
        seconds_per_image=seconds / count,
        privacy=audit.summary(len(copies), highest),
        recipe=recipe | {"carry": translation["carry"]},
        real_content=real_content_of(method),
        labelled_patients=recipe.get("labelled_patients", 0),
        frames_per_second=frames_per_second,
    ).write(out)
    write_card(out, credits, out / "README.md")
