"""The one runner for every method: it reads, batches, translates and writes, all overlapped."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.images import resize, shape_of
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene, read_scene
from surgsynth.data.lens import is_blank
from surgsynth.errors import UserError
from surgsynth.files import write_json
from surgsynth.progress import in_threads, log, progress

SUMMARY, LOOK = "summary.json", "~look"


@dataclass(frozen=True)
class Prepared:
    scene: Scene
    # As the method sees it. Scenes are batched by this image's size.
    image: np.ndarray
    extras: dict[str, np.ndarray] = field(default_factory=dict)


# Waits for the device, then gives one batch of images for each of the translator's outputs.
Pending = Callable[[], Sequence[np.ndarray]]


class Translator:
    """A method. By itself it leaves scenes as they are."""

    batch_size = 1
    reads_depth_and_edges = False
    # How many images to make of each scene. They differ in name, and so in what they draw.
    looks = 1
    # Seconds that an earlier stage spent on each scene for this method.
    seconds_before = 0.0

    @cached_property
    def facts(self) -> dict[str, object]:
        """What the data set's record should say of how the method ran."""
        return {}

    def facts_of(self, output: int) -> dict[str, object]:
        return self.facts

    def prepare(self, scene: Scene) -> Prepared:
        """The work for one scene that needs no device. Runs in reader threads."""
        return Prepared(scene, scene.image)

    def translate(self, batch: list[Prepared]) -> Pending:
        return lambda: [np.stack([one.image for one in batch])]

    def finish(self, scene: Scene, image: np.ndarray) -> np.ndarray:
        """The last work on one image, at its scene's size. Runs in writer threads."""
        return image


def shard_of(scenes: Path, span: tuple[int, int]) -> tuple[Catalog, list[Item]]:
    catalog = list_labelled(Source(path=scenes))
    return catalog, catalog.items[slice(*span)]


def batches_of(
    catalog: Catalog,
    items: Iterable[Item],
    prepare: Callable[[Scene], Prepared],
    size: int,
    threads: int,
    with_planes: bool = False,
) -> Iterator[list[Prepared]]:
    waiting: dict[tuple[int, ...], list[Prepared]] = defaultdict(list)

    def read(item: Item) -> Prepared:
        return prepare(read_scene(catalog, item, with_planes))

    for one in in_threads(read, items, threads, 2 * size):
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
) -> None:
    """Write `images/`, `masks/` and a summary to each folder, one folder for each output."""
    started = time.perf_counter()
    items = [_look(item, number) for item in items for number in range(translator.looks)]

    def translated() -> Iterator[tuple[Scene, Pending, int]]:
        size, planes = translator.batch_size, translator.reads_depth_and_edges
        for batch in batches_of(catalog, items, translator.prepare, size, threads, planes):
            pending = translator.translate(batch)
            yield from ((one.scene, pending, place) for place, one in enumerate(batch))

    def write(job: tuple[Scene, Pending, int]) -> list[tuple[Path, str]]:
        scene, pending, place = job
        failures = []
        for out, images in zip(outs, pending(), strict=True):
            if is_blank(images[place]) or is_blank(scene.image):
                failures.append((out, scene.name))
            else:
                image = translator.finish(scene, resize(images[place], shape_of(scene.mask)))
                Scene(scene.name, image, scene.mask).write(out)
        return failures

    written = in_threads(write, translated(), threads, 2 * translator.batch_size)
    failures = [failure for some in progress(written, "translate", len(items)) for failure in some]
    seconds = translator.seconds_before * len(items) + time.perf_counter() - started
    for number, out in enumerate(outs):
        blank = [name for folder, name in failures if folder == out]
        if len(blank) > max(1, len(items) / 2):
            raise UserError(
                f"{len(blank)} of {len(items)} images came out blank or NaN. Look at the scenes "
                "and at the training curves. If the model has not diverged, set "
                "`precision: float32`."
            )
        if blank:
            log.warning("Left out as blank or NaN: %s", ", ".join(blank))
        out.mkdir(parents=True, exist_ok=True)
        summary = {"scenes": len(items), "seconds": seconds, "blank": blank}
        write_json(out / SUMMARY, summary | {"facts": translator.facts_of(number)})


def _look(item: Item, number: int) -> Item:
    return replace(item, name=f"{item.name}{LOOK}{number + 1}") if number else item
