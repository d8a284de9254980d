"""Labelled sequences on disk: the simulator's, and a user's own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise
from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.flow import read_flow
from surgsynth.data.images import shape_of
from surgsynth.data.item import Item
from surgsynth.data.labelled import Scene, read_scene, with_instances
from surgsynth.errors import BadFile, Finding, refuse
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime

Clips = dict[str, list[Item]]


def clips_of(catalog: Catalog) -> Clips:
    """A clip is what would be a video among real frames: a folder, or a name before a number."""
    runs = groupby(catalog.items, lambda item: (item.split, item.video))
    clips: Clips = {}
    for (_, video), items in runs:
        name = video.replace("/", "__") or "clip"
        clips[name if name not in clips else f"{name}~{len(clips)}"] = list(items)
    return clips


def written_clips(folder: Path, most: int | None = None) -> tuple[Catalog, Clips]:
    """Of a folder that the workflow wrote, where each clip has a folder of its own."""
    catalog = list_labelled(Source(path=folder))
    items = sorted(catalog.items, key=lambda item: item.relative.split("/"))
    runs = groupby(items, lambda item: item.relative.partition("/")[0])
    return catalog, dict([(name, list(own)) for name, own in runs][:most])


def clip_problems(catalog: Catalog) -> list[Finding]:
    fix = "put each clip's frames in a folder of its own"
    lone = (items[0] for items in clips_of(catalog).values() if len(items) < 2)
    return catalog.errors + [Finding(item.path, f"is a clip of one frame; {fix}") for item in lone]


def read_clip(catalog: Catalog, items: list[Item]) -> Iterator[Scene]:
    """Frames are named by their place, and come with all their labels."""
    colors: dict[int, int] = {}
    scenes = (with_instances(read_scene(catalog, item), item, colors) for item in items)
    for number, (scene, later) in enumerate(pairwise(chain(scenes, [None]))):
        assert scene is not None
        if later and shape_of(later.image) != shape_of(scene.image):
            raise BadFile(items[number + 1].path, "has another size than the frame before it")
        flow = read_flow(items[number], scene.image, later.image if later else None)
        yield replace(scene, name=f"{number:06d}", flow=flow)


def import_clips(source: Source, out: Path, runtime: Runtime) -> None:
    catalog = list_labelled(source)
    refuse("The clips cannot be used", clip_problems(catalog))
    clips = clips_of(catalog)

    def copy(name: str) -> None:
        for scene in read_clip(catalog, clips[name]):
            scene.write(out / name)

    for _ in progress(in_threads(copy, clips, runtime.threads), "import clips", len(clips)):
        pass
    write_json(out / "classes.json", catalog.table.classes)
