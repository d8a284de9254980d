"""What `predict` and `suggest` are given: an image, a video, or a folder of either."""

import posixpath
from collections import Counter
from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames
from surgsynth.data.item import IMAGES, VIDEOS, Item
from surgsynth.errors import BadFile, refuse
from surgsynth.progress import log


def list_input(path: Path) -> list[Item]:
    """Each item's name is its path below the folder, without the suffix unless two would clash."""
    if path.is_file():
        if path.suffix.lower() not in IMAGES | VIDEOS:
            raise BadFile(path, "is not an image or a video")
        return [Item(path.stem, path.stem, str(path), relative=path.name, patient=path.stem)]
    if not path.is_dir():
        raise BadFile(path, "no such file or folder")
    catalog = list_frames(Source(path=path))
    refuse("The input cannot be used", catalog.errors)
    for finding in catalog.skipped:
        log.warning("Skipped %s", finding)
    stems = [posixpath.splitext(item.relative)[0] for item in catalog.items]
    counts = Counter(stem.lower() for stem in stems)
    for item, stem in zip(catalog.items, stems, strict=True):
        item.name = stem if counts[stem.lower()] == 1 else item.relative
    return catalog.items
