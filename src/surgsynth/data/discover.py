"""Sorting a folder that has no layout into images and what goes with each."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from surgsynth.data.item import IMAGES, VIDEOS, Item
from surgsynth.data.roles import NEVER_FRAMES, Role, role_of
from surgsynth.errors import Finding

# A file's path below the source, and its whole path.
File = tuple[str, str]
NOUNS = {"masks": "masks", "depths": "depth maps", "edges": "edge maps", "unused": "other passes"}
NOUNS |= dict.fromkeys(["instances", "parts", "notes"], "files of instances")
NOUNS |= dict.fromkeys(["flow", "occlusions"], "flow maps")
ARRAYS = (".npy", ".flo")


@dataclass
class Sorted:
    images: list[Item] = field(default_factory=list)
    videos: list[Item] = field(default_factory=list)
    # Masks and the like, each with its kind, and its image if it has one.
    companions: list[tuple[File, str, Item | None]] = field(default_factory=list)
    others: list[File] = field(default_factory=list)
    # The class of each binary mask, by its path.
    labels: dict[str, str] = field(default_factory=dict)
    _by_name: dict[str, Item] = field(default_factory=dict)
    _by_key: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))

    def add_image(self, file: File, role: Role) -> None:
        self.images.append(item := Item(role.name, "", file[1], relative=file[0]))
        self._by_name.setdefault(role.name, item)
        self._by_key[role.key].append(item)

    def image_of(self, role: Role) -> Item | None:
        alike = self._by_key.get(role.key, ())
        return self._by_name.get(role.name) or (alike[0] if len(alike) == 1 else None)

    def left_out(self) -> list[Finding]:
        """One line for each folder of files that are no frames."""
        counts = Counter((posixpath.dirname(path), kind) for (_, path), kind, _ in self.companions)
        return [
            Finding(folder, f"{count} {NOUNS[kind]}, which are not frames")
            for (folder, kind), count in counts.items()
        ]


def sort_files(files: Sequence[File]) -> Sorted:
    stems = {name.removesuffix(".png") for name, _ in files if "instances/" in name}
    found, waiting = Sorted(), []
    for file in files:
        stem, suffix = posixpath.splitext(file[0])
        if suffix.lower() in VIDEOS and not NEVER_FRAMES.search(stem):
            found.videos.append(Item(stem, "", file[1], relative=file[0]))
        elif suffix == ".json" and _is_note(stem, stems):
            waiting.append((file, stem, replace(role_of(stem), kind="notes")))
        elif suffix.lower() not in IMAGES and suffix.lower() not in ARRAYS:
            found.others.append(file)
        elif (role := role_of(stem)).kind != "images":
            waiting.append((file, stem, role))
        elif suffix.lower() in ARRAYS:
            found.others.append(file)
        else:
            found.add_image(file, role)
    partners = [found.image_of(role) for _, _, role in waiting]
    # A word such as `segmentation` marks a series only if some of the series has an image.
    paired = {_series(s, r) for (_, s, r), image in zip(waiting, partners, strict=True) if image}
    for (file, stem, role), image in zip(waiting, partners, strict=True):
        if (
            _series(stem, role) in paired
            or NEVER_FRAMES.search(stem)
            or file[0].endswith((*ARRAYS, ".json"))
        ):
            found.companions.append((file, role.kind, image))
        else:
            found.add_image(file, role if role.by_affix else Role("images", stem, stem, False))
    return found


def _is_note(stem: str, maps: set[str]) -> bool:
    return stem in maps and role_of(stem).kind == "instances"


def _series(stem: str, role: Role) -> tuple[str, str, bool]:
    return re.sub(r"\d+", "", posixpath.dirname(stem)), role.kind, role.by_affix
