"""What a folder holds, from file names alone: items, their videos and their splits."""

import posixpath
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.item import IMAGES, VIDEOS, Item
from surgsynth.data.labels import LabelTable
from surgsynth.data.layout import Layout, load_layout
from surgsynth.data.patients import group_items
from surgsynth.data.walk import walk
from surgsynth.errors import BadFile, Finding

COMPANIONS = ("masks", "depths", "edges")


@dataclass
class Catalog:
    source: Source
    layout: Layout
    items: list[Item] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)

    @property
    def videos(self) -> list[str]:
        return list(dict.fromkeys(item.video for item in self.items))

    @property
    def patients(self) -> list[str]:
        return list(dict.fromkeys(item.patient for item in self.items))

    @property
    def table_file(self) -> Path | None:
        labels = self.source.labels or self.layout.labels
        if isinstance(labels, str):
            beside = self.source.path / labels
            return (
                next(self.source.path.glob(f"*/{labels}"), beside)
                if not beside.exists()
                else beside
            )
        return labels if isinstance(labels, Path) else None

    @cached_property
    def table(self) -> LabelTable:
        labels = self.source.labels or self.layout.labels
        if isinstance(labels, dict):
            return LabelTable.parse(labels, f"the labels of {self.source.path}")
        if self.table_file is None or not self.table_file.is_file():
            fix = "add it, or give `labels` or a `layout`"
            raise BadFile(self.table_file or self.source.path, f"label table not found; {fix}")
        return LabelTable.read(self.table_file)


def missing_folder(source: Source, layout: Layout) -> Finding:
    if source.path.is_file():
        return Finding(str(source.path), "is a file; name the folder that holds it")
    fix = f"get {layout.title} from {layout.home}" if layout.home else "check the path"
    return Finding(str(source.path), f"no such folder; {fix}")


def list_frames(source: Source) -> Catalog:
    return _list(source, load_layout(source.layout or "frames"), labelled=False)


def list_labelled(source: Source) -> Catalog:
    return _list(source, load_layout(source.layout or "paired"), labelled=True)


def _list(source: Source, layout: Layout, labelled: bool) -> Catalog:
    catalog = Catalog(source, layout)
    if not source.path.is_dir():
        catalog.errors.append(missing_folder(source, layout))
        return catalog
    try:
        companions, excluded = _sort_files(catalog, labelled)
    except OSError as error:
        catalog.errors.append(Finding(error.filename, f"cannot be read ({error.strerror})"))
        return catalog
    catalog.items = [item for item in catalog.items if item.name not in excluded]
    catalog.errors += group_items(catalog.items, source, layout)
    if not catalog.items:
        wanted = "images with masks" if labelled else "frames or videos"
        catalog.errors.append(
            Finding(str(source.path), f"holds no {wanted} in the expected layout")
        )
    elif labelled:
        _pair(catalog, companions, excluded)
    return catalog


Companions = dict[str, dict[tuple[str, str], str]]


def _sort_files(catalog: Catalog, labelled: bool) -> tuple[Companions, set[str]]:
    layout, source = catalog.layout, catalog.source
    patterns = {role: getattr(layout, role) for role in (*COMPANIONS, "images")}
    companions: Companions = defaultdict(dict)
    excluded: set[str] = set()
    media = IMAGES | ({".npy"} if labelled else VIDEOS)
    for relative, entry in walk(source.path):
        stem, suffix = posixpath.splitext(relative)
        if suffix.lower() not in media:
            if not labelled and suffix.lower() not in (".json", ".txt", ".md", ".csv"):
                catalog.skipped.append(Finding(entry.path, "not an image or video format"))
            continue
        if layout.ignore and layout.ignore.fullmatch(stem):
            continue
        matches = ((role, p.fullmatch(stem)) for role, p in patterns.items() if p)
        role, match = next(((role, match) for role, match in matches if match), ("", None))
        if match is None:
            catalog.skipped.append(Finding(entry.path, f"not in the layout of {layout.title}"))
            continue
        groups = match.groupdict()
        label = groups.pop("label", None) or ""
        name = "/".join(value.strip("/") for value in groups.values() if value)
        if any(_is_excluded(relative, pattern) for pattern in source.exclude):
            catalog.skipped.append(Finding(entry.path, "excluded by the study"))
            if role in ("images", "masks"):
                excluded.add(name)
        elif role == "images":
            video = sys.intern(groups.get("video") or "")
            catalog.items.append(Item(name, video, entry.path, relative=relative))
        elif labelled:
            if other := companions[name].get((role, label)):
                catalog.errors.append(Finding(entry.path, f"has the same name as {other}"))
            companions[name][role, label] = entry.path
    return companions, excluded


def _is_excluded(relative: str, pattern: str) -> bool:
    """A pattern names a file or folder at any depth, literally or as a glob."""
    path = f"/{relative}/"
    inner = f"/{pattern.strip('/')}/"
    return inner in path or fnmatch(path, f"*{inner}*")


def _pair(catalog: Catalog, companions: Companions, excluded: set[str]) -> None:
    paired: dict[str, Item] = {}
    for item in catalog.items:
        item.companions = companions.get(item.name)
        if other := paired.get(item.name):
            catalog.errors.append(Finding(item.path, f"has the same name as {other.path}"))
        elif item.files("masks"):
            paired[item.name] = item
        elif re.sub(r" \(\d+\)$", "", item.name) in paired:
            catalog.skipped.append(Finding(item.path, "a second copy, with no mask of its own"))
        elif catalog.layout.every_image_has_mask:
            catalog.errors.append(Finding(item.path, "has no mask"))
    for name in sorted(companions.keys() - paired.keys() - excluded):
        catalog.skipped += [Finding(path, "has no image") for path in companions[name].values()]
    catalog.items = list(paired.values())
    if not paired and not catalog.errors:
        catalog.errors.append(Finding(str(catalog.source.path), "holds no image with a mask"))
