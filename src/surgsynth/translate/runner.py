"""The one runner for every method: it reads, batches, translates and writes, all overlapped."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, Item, list_labelled
from surgsynth.data.images import resize, shape_of
from surgsynth.data.labelled import Scene, read_scene
from surgsynth.data.lens import is_blank
from surgsynth.errors import UserError
from surgsynth.files import write_json
from surgsynth.progress import in_threads, log, progress

SUMMARY = "summary.json"


@dataclass(frozen=True)
class Prepared:
    scene: Scene
    # As the method sees it. Scenes are batched by this image's size.
    image: np.ndarray
    extras: dict[str, np.ndarray] = field(default_factory=dict)


# Waits for the device, then gives one batch of images for each of the translator's outputs.
Pending = Callable[[], Sequence[np.ndarray]]


class Translator(Protocol):
    batch_size: int

    def prepare(self, scene: Scene) -> Prepared:
        """The work for one scene that needs no device. Runs in reader threads."""

    def translate(self, batch: list[Prepared]) -> Pending: ...


def shard_of(scenes: Path, span: tuple[int, int]) -> tuple[Catalog, list[Item]]:
    catalog = list_labelled(Source(path=scenes))
    return catalog, catalog.items[slice(*span)]


def batches_of(
    catalog: Catalog,
    items: Iterable[Item],
    prepare: Callable[[Scene], Prepared],
    size: int,
    threads: int,
) -> Iterator[list[Prepared]]:
    waiting: dict[tuple[int, ...], list[Prepared]] = defaultdict(list)
    for one in in_threads(lambda i: prepare(read_scene(catalog, i)), items, threads, 2 * size):
        waiting[one.image.shape].append(one)
        fullest = max(waiting, key=lambda shape: len(waiting[shape]))
        if len(waiting[fullest]) == size or len(waiting) > 4:
            yield waiting.pop(fullest)
    yield from waiting.values()


def run_translator(
    translator: Translator,
    catalog: Catalog,
    items: list[Item],
    outs: Sequence[Path],
    threads: int,
    seconds_before: float = 0,
) -> None:
    """Write `images/`, `masks/` and a summary to each folder, one folder for each output."""
    started = time.perf_counter()

    def translated() -> Iterator[tuple[Scene, Pending, int]]:
        for batch in batches_of(catalog, items, translator.prepare, translator.batch_size, threads):
            pending = translator.translate(batch)
            yield from ((one.scene, pending, place) for place, one in enumerate(batch))

    def write(job: tuple[Scene, Pending, int]) -> list[tuple[Path, str]]:
        scene, pending, place = job
        failures = []
        for out, images in zip(outs, pending(), strict=True):
            if is_blank(images[place]) or is_blank(scene.image):
                failures.append((out, scene.name))
            else:
                image = resize(images[place], shape_of(scene.mask))
                Scene(scene.name, image, scene.mask).write(out)
        return failures

    written = in_threads(write, translated(), threads, 2 * translator.batch_size)
    failures = [failure for some in progress(written, "translate", len(items)) for failure in some]
    seconds = seconds_before + time.perf_counter() - started
    for out in outs:
        blank = [name for folder, name in failures if folder == out]
        if len(blank) > max(1, len(items) / 2):
            raise UserError(
                f"{len(blank)} of {len(items)} images came out blank or NaN. Look at the scenes "
                "and at the training curves: the model has probably diverged."
            )
        if blank:
            log.warning("Left out as blank or NaN: %s", ", ".join(blank))
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / SUMMARY, {"scenes": len(items), "seconds": seconds, "blank": blank})
