"""What a folder holds, without decoding an image: items, their labels, patients and splits."""

import posixpath
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from surgsynth.config.sources import Source
from surgsynth.data.annotations.attach import NO_IMAGE, Annotator, Tables
from surgsynth.data.discover import File, Sorted, sort_files
from surgsynth.data.item import IMAGES, VIDEOS, Item
from surgsynth.data.labels import LabelTable
from surgsynth.data.layout import Layout, load_layout
from surgsynth.data.patients import group_items
from surgsynth.data.walk import walk
from surgsynth.errors import BadFile, Finding
from surgsynth.files import trouble_with

COMPANIONS = ("masks", "depths", "edges")
NOTES = (".json", ".txt", ".md", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".names", ".jsonl")
NO_MASK = "has no mask"


@dataclass
class Catalog:
    source: Source
    layout: Layout
    items: list[Item] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    # The label tables that were found beside the masks.
    found_tables: list[str] = field(default_factory=list)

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
            deeper = self.source.path.glob(f"*/{labels}")
            return beside if beside.exists() else next(deeper, beside)
        if labels is None and self.found_tables:
            return Path(self.found_tables[0])
        return labels if isinstance(labels, Path) else None

    @cached_property
    def given_table(self) -> LabelTable | None:
        """That of the study or the layout, which replaces any in the folder."""
        labels = self.source.labels or self.layout.labels
        if isinstance(labels, dict):
            return LabelTable.parse(labels, f"the labels of {self.source.path}")
        return LabelTable.read(self.table_file) if labels and self.table_file else None

    @cached_property
    def own_tables(self) -> dict[str, LabelTable]:
        return {file: LabelTable.read(Path(file)) for file in self.found_tables}

    @cached_property
    def table(self) -> LabelTable:
        """Of the whole source. Where its parts have tables of their own, classes go by name."""
        if self.given_table:
            return self.given_table
        if not self.found_tables and any(item.files("masks") for item in self.items):
            fix = "add a classes.json, or give `labels` or a `layout`"
            raise BadFile(self.source.path, f"label table not found; {fix}")
        tables = list(self.own_tables.values())
        drawn = dict.fromkeys(tuple(i.drawing.classes) for i in self.items if i.drawing)
        if tables and not drawn and all(table == tables[0] for table in tables):
            return tables[0]
        names = [name for group in (*(t.classes for t in tables), *drawn) for name in group]
        return LabelTable.of_names(names, self.source.path)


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
        files = [(relative, entry.path) for relative, entry in walk(source.path)]
    except OSError as error:
        catalog.errors.append(Finding(error.filename, trouble_with(error)))
        return catalog
    found = _sort_by_layout(catalog, files) if layout.images else sort_files(files)
    dropped = _exclude(catalog, found)
    if labelled:
        _pair(catalog, found)
    else:
        catalog.items = found.images + found.videos
        catalog.skipped += [] if layout.images else found.left_out()
    catalog.skipped += [
        Finding(path, "not an image or video format")
        for relative, path in found.others
        if not relative.lower().endswith(NOTES)
    ]
    catalog.items = [item for item in catalog.items if item.path not in dropped]
    catalog.skipped = [one for one in dict.fromkeys(catalog.skipped) if one.file not in dropped]
    catalog.errors = [one for one in dict.fromkeys(catalog.errors) if one.file not in dropped]
    catalog.skipped += [Finding(path, reason) for path, reason in dropped.items()]
    catalog.errors += group_items(catalog.items, source, layout)
    if not catalog.items and not catalog.errors:
        wanted = "images with masks or annotations" if labelled else "frames or videos"
        where = " in the expected layout" if layout.images else ""
        catalog.errors.append(Finding(str(source.path), f"holds no {wanted}{where}"))
    return catalog


def _sort_by_layout(catalog: Catalog, files: list[File]) -> Sorted:
    layout, found = catalog.layout, Sorted()
    patterns = {role: getattr(layout, role) for role in (*COMPANIONS, "images")}
    images: dict[str, Item] = {}
    companions = []
    # Of a frame's repeats, that with the shortest path is kept.
    for relative, path in sorted(files, key=lambda file: len(file[0]) * layout.repeats):
        stem, suffix = posixpath.splitext(relative)
        if layout.ignore and layout.ignore.fullmatch(stem):
            continue
        if suffix.lower() not in IMAGES | VIDEOS | {".npy"}:
            found.others.append((relative, path))
            continue
        matches = ((role, p.fullmatch(stem)) for role, p in patterns.items() if p)
        role, match = next(((role, match) for role, match in matches if match), ("", None))
        if match is None:
            catalog.skipped.append(Finding(path, f"not in the layout of {layout.title}"))
            continue
        groups = match.groupdict()
        found.labels[path] = groups.pop("label", None) or ""
        name = "/".join(value.strip("/") for value in groups.values() if value)
        if role != "images":
            companions.append(((relative, path), role, name))
        elif not (layout.repeats and name in images):
            item = Item(name, sys.intern(groups.get("video") or ""), path, relative=relative)
            (found.videos if item.is_video else found.images).append(item)
            if not item.is_video:
                images.setdefault(name, item)
    found.companions = [(file, role, images.get(name)) for file, role, name in companions]
    return found


def _exclude(catalog: Catalog, found: Sorted) -> dict[str, str]:
    """Why each excluded file is. Images stay for now, so that their labels are not orphans."""
    rules = [(pattern, "excluded by the study") for pattern in catalog.source.exclude]
    rules += [(name, f"excluded: {why}") for name, why in catalog.layout.exclude.items()]

    def reasons(relative: str) -> Iterator[str]:
        return (reason for pattern, reason in rules if _is_excluded(relative, pattern))

    files = [(item.relative, item.path) for item in found.images + found.videos]
    files += [file for file, _, _ in found.companions] + found.others
    dropped = {path: why for relative, path in files if rules for why in reasons(relative)}
    for (_, path), kind, image in found.companions:
        if image and kind == "masks" and path in dropped:
            dropped.setdefault(image.path, dropped[path])
    found.companions = [one for one in found.companions if one[0][1] not in dropped]
    found.others = [file for file in found.others if file[1] not in dropped]
    return dropped


def _is_excluded(relative: str, pattern: str) -> bool:
    """A pattern names a file or folder at any depth, literally or as a glob."""
    path = f"/{relative}/"
    inner = f"/{pattern.strip('/')}/"
    return inner in path or fnmatch(path, f"*{inner}*")


def _pair(catalog: Catalog, found: Sorted) -> None:
    for (_, path), kind, image in found.companions:
        if kind == "unused" or image is None:
            reason = "not an image, class mask, depth or edge map" if kind == "unused" else NO_IMAGE
            catalog.skipped.append(Finding(path, reason))
            continue
        image.companions = image.companions or {}
        if (other := image.companions.setdefault((kind, found.labels.get(path, "")), path)) != path:
            catalog.errors.append(Finding(path, f"has the same name as {other}"))
    if not catalog.layout.images:
        _find_labels(catalog, found)
    catalog.skipped += [Finding(v.path, "a video, which has no masks") for v in found.videos]
    paired: dict[str, Item] = {}
    for item in found.images:
        if item.files("masks") or item.drawing:
            paired.setdefault(item.name, item)
    catalog.items = list(paired.values())
    # In `images/` beside `masks/`, a missing mask is a fault. Tools export frames with none.
    strict = {_top(i) for i in catalog.items if i.files("masks")} - {None}
    for item in found.images:
        if (other_item := paired.get(item.name)) is item:
            continue
        if other_item:
            catalog.errors.append(Finding(item.path, f"has the same name as {other_item.path}"))
        elif re.sub(r" \(\d+\)$", "", item.name) in paired:
            catalog.skipped.append(Finding(item.path, "a second copy, with no mask of its own"))
        elif catalog.layout.every_image_has_mask:
            is_fault = catalog.layout.images or _top(item) in strict
            (catalog.errors if is_fault else catalog.skipped).append(Finding(item.path, NO_MASK))


def _top(item: Item) -> str | None:
    before, images, _ = f"/{item.relative}".rpartition("/images/")
    return before if images else None


def _find_labels(catalog: Catalog, found: Sorted) -> None:
    tables = Tables(found.others)
    try:
        given = catalog.given_table
    except BadFile as error:
        catalog.errors.append(error.finding)
        return
    annotator = Annotator(found, tables, given)
    masks = [(file, image) for file, kind, image in found.companions if image and kind == "masks"]
    nearest = {file[1]: tables.nearest(file[0]) for file, _ in masks if not given}
    catalog.found_tables = list(dict.fromkeys(filter(None, nearest.values())))
    for (_, path), image in masks if len(catalog.found_tables) > 1 else ():
        image.companions = (image.companions or {}) | {("table", ""): str(nearest[path])}
    annotator.attach()
    catalog.skipped += annotator.skipped
    catalog.errors += annotator.errors
