"""Finding a folder's annotation files and label tables, and the image that each is for."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from surgsynth.data.annotations.coco import coco_drawings, is_coco
from surgsynth.data.annotations.cvat import cvat_drawings
from surgsynth.data.annotations.drawing import MALFORMED, Drawing
from surgsynth.data.annotations.labelme import is_labelme, labelme_drawing
from surgsynth.data.annotations.yolo import has_polygons, yolo_drawing
from surgsynth.data.discover import File, Sorted
from surgsynth.data.item import Item
from surgsynth.data.labels import LabelTable
from surgsynth.data.roles import role_of
from surgsynth.data.table_files import TABLE_NAMES
from surgsynth.errors import BadFile, Finding
from surgsynth.files import read_json

NO_IMAGE = "has no image"
BOXES_ONLY = "holds no outlines, and boxes or tracks give no masks"
# Tools list a task's unopened frames just as they list frames with nothing in them.
MOST_EMPTY_SHARE = 1 / 3
LOOKS_LIKE_ANNOTATIONS = re.compile(r"annot|instances|coco|result|project-", re.IGNORECASE)


class Tables:
    """The label tables in a folder. Each serves what lies beside and below it."""

    def __init__(self, files: list[File]) -> None:
        self._in_folder: dict[str, str] = {}
        named = [(posixpath.basename(file[0]).lower(), file) for file in files]
        ranked = sorted((TABLE_NAMES.index(n), file) for n, file in named if n in TABLE_NAMES)
        for _, (relative, path) in ranked:
            self._in_folder.setdefault(posixpath.dirname(relative), path)

    def nearest(self, relative: str) -> str | None:
        """Failing one above the file, the shallowest of all."""
        while relative:
            if table := self._in_folder.get(relative := posixpath.dirname(relative)):
                return table
        return min(self._in_folder.values(), key=lambda path: path.count("/"), default=None)


@dataclass
class Annotator:
    """Gives images their `drawing`. Those that have a mask file keep it."""

    found: Sorted
    tables: Tables
    given: LabelTable | None
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)

    def attach(self) -> None:
        texts = []
        for relative, path in self.found.others:
            name = posixpath.basename(relative).lower()
            if name.endswith(".txt"):
                texts.append((relative, path))
            elif name.endswith((".json", ".xml")) and not name.endswith(".frame_data.json"):
                self._read((relative, path))
        try:
            self._attach_yolo(texts)
        except BadFile as error:
            self.errors.append(error.finding)

    def _beside(self, relative: str) -> Item | None:
        return self.found.image_of(role_of(posixpath.splitext(relative)[0]))

    def _read(self, file: File) -> None:
        relative, path = file
        beside = self._beside(relative)
        is_likely = bool(beside or LOOKS_LIKE_ANNOTATIONS.search(relative))
        try:
            if path.lower().endswith(".xml"):
                if is_likely:
                    self._attach_all(file, cvat_drawings(path))
            elif is_labelme(content := read_json(Path(path))):
                drawing = labelme_drawing(path, content)
                self._give(beside or self._named(drawing.image, relative), drawing, path)
            elif is_coco(content):
                self._attach_all(file, coco_drawings(path, content))
            elif is_likely and posixpath.basename(relative).lower() not in TABLE_NAMES:
                reason = "is neither COCO nor labelme; if it holds labels, export them as COCO"
                self.skipped.append(Finding(path, reason))
        except BadFile as error:
            (self.errors if is_likely else self.skipped).append(error.finding)
        except MALFORMED:
            self.errors.append(
                Finding(path, "lacks entries that its format needs; export it again")
            )

    def _attach_all(self, file: File, drawings: list[Drawing]) -> None:
        relative, path = file
        if not drawings:
            self.skipped.append(Finding(path, BOXES_ONLY))
        is_unfinished = sum(d.is_empty for d in drawings) > MOST_EMPTY_SHARE * len(drawings)
        for drawing in drawings:
            if not (drawing.is_empty and is_unfinished):
                self._give(
                    self._named(drawing.image, relative), drawing, f"{path}, {drawing.image}"
                )

    def _attach_yolo(self, texts: list[File]) -> None:
        pairs = [(file, self._beside(file[0])) for file in texts]
        labels = [(file, image) for file, image in pairs if image and not image.files("masks")]
        if not any(has_polygons(path) for (_, path), _ in labels):
            self.skipped += [Finding(path, BOXES_ONLY) for (_, path), _ in labels]
            return
        folders = {posixpath.dirname(relative) for (relative, _), _ in labels}
        read: dict[str, LabelTable] = {}
        for (relative, path), image in pairs:
            if image is None:
                is_label = posixpath.basename(relative) not in TABLE_NAMES
                if is_label and posixpath.dirname(relative) in folders:
                    self.skipped.append(Finding(path, NO_IMAGE))
                continue
            if table := self.tables.nearest(relative):
                names = read.get(table) or read.setdefault(table, LabelTable.read(Path(table)))
            elif self.given:
                names = self.given
            else:
                raise BadFile(path, "has no list of names; add YOLO's data.yaml, or give `labels`")
            self._give(image, yolo_drawing(path, image.path, names), path, table)

    def _give(
        self, image: Item | None, drawing: Drawing, where: str, table: str | None = None
    ) -> None:
        if image is None:
            self.skipped.append(Finding(where, NO_IMAGE))
        elif image.files("masks"):
            self.skipped.append(Finding(drawing.file, "not read for images that have a mask file"))
        elif image.drawing is None or image.drawing.is_empty:
            image.drawing = drawing
            files = {("annotations", ""): drawing.file} | ({("names", ""): table} if table else {})
            image.companions = (image.companions or {}) | files
        elif not drawing.is_empty:
            reason = f"annotates images that {image.drawing.file} does too; `exclude` one of them"
            self.errors.append(Finding(drawing.file, reason))

    @cached_property
    def _by_stem(self) -> dict[str, list[Item]]:
        images = defaultdict(list)
        for image in self.found.images:
            images[_stem(image.relative)].append(image)
        return images

    def _named(self, name: str, annotations: str) -> Item | None:
        """Tools write the path that the image had on their own machine."""
        name = unicodedata.normalize("NFC", name.replace("\\", "/"))
        stem = _stem(unquote(name))
        # Label Studio puts eight hexadecimal digits before an uploaded file's name.
        stems = (_stem(name), stem, re.sub(r"^[0-9a-f]{8}(?:-|__)", "", stem))
        images = next(filter(None, map(self._by_stem.get, stems)), [])
        if len(images) < 2:
            return images[0] if images else None
        words = set(re.split(r"[/_.-]", annotations))

        def nearness(image: Item) -> tuple[int, int, int]:
            parts = image.relative.split("/")
            same_end = _shared(parts[::-1], name.split("/")[::-1])
            return same_end, _shared(parts, annotations.split("/")), len(words & set(parts))

        best, second = sorted(images, key=nearness, reverse=True)[:2]
        if nearness(best) == nearness(second):
            reason = f"`{name}` in {annotations} may be this image or {second.relative}"
            raise BadFile(best.path, f"{reason}; `exclude` one of them")
        return best


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0].lower()


def _shared(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(first), len(second)))
