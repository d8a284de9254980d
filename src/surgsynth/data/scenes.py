"""A user's own scenes, in the form that the simulator writes."""

from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.item import Item
from surgsynth.data.labelled import read_scene, with_instances
from surgsynth.errors import refuse
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import shuffled


def choose_scenes(catalog: Catalog, count: int | None) -> list[Item]:
    chosen = set(shuffled((item.name for item in catalog.items), "scenes")[:count])
    return [item for item in catalog.items if item.name in chosen]


def import_scenes(source: Source, count: int | None, out: Path, runtime: Runtime) -> None:
    catalog = list_labelled(source)
    refuse("The scenes cannot be used", catalog.errors)
    items = choose_scenes(catalog, count)

    def copy(item: Item) -> None:
        with_instances(read_scene(catalog, item), item).write(out)

    written = in_threads(copy, items, runtime.threads)
    for _ in progress(written, "import scenes", len(items)):
        pass
    write_json(out / "classes.json", catalog.table.classes)
