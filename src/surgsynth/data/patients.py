"""Which video, patient and split each item belongs to, from names alone."""

import posixpath
import re
import sys
from collections.abc import Iterator
from functools import cache

from surgsynth.config.sources import Source
from surgsynth.data.item import Item
from surgsynth.data.layout import Layout
from surgsynth.data.walk import natural
from surgsynth.errors import Finding
from surgsynth.seeding import shuffled

SPLIT_FOLDERS = {"train": "train", "val": "val", "validation": "val", "test": "test"}
STRUCTURAL_FOLDERS = {"images", "frames", "videos", *SPLIT_FOLDERS}


def group_items(items: list[Item], source: Source, layout: Layout) -> list[Finding]:
    """Fills in the items' videos, patients and splits, and sorts them. Gives the errors."""
    for item in items:
        stem = posixpath.splitext(item.relative)[0]
        item.video = item.patient = sys.intern(item.video or _video_of(stem, item.is_video))
        parts = (SPLIT_FOLDERS.get(part.lower()) for part in stem.split("/")[:-1])
        item.split = next(filter(None, parts), None)
    items.sort(key=lambda item: natural(f"{item.video}\0{item.name}"))
    return list(_assign_splits(items, source, layout))


def hold_out(items: list[Item], share: float, videos: list[str]) -> None:
    """Where nothing says how to split, keep a seeded share of the videos for validation."""
    if len(videos) > 1 and all(item.split is None for item in items):
        held = set(shuffled(videos, "held out")[: held_out_count(len(videos), share)])
        for item in items:
            item.split = "val" if item.video in held else "train"


def held_out_count(videos: int, share: float) -> int:
    return min(videos - 1, max(1, round(share * videos)))


def is_held_out(item: Item) -> bool:
    return item.split in ("val", "test")


def _video_of(stem: str, is_video: bool) -> str:
    """A video is a file or a folder or, among loose frames, what precedes the frame number."""
    *folders, file = stem.split("/")
    parts = [folder for folder in folders if folder.lower() not in STRUCTURAL_FOLDERS]
    loose = not folders or folders[-1].lower() in STRUCTURAL_FOLDERS
    prefix = re.fullmatch(r"(.+?)[_-](?:frame[_-]?)?\d+(?: \(\d+\))?", file) if loose else None
    if is_video:
        parts.append(file)
    elif prefix and prefix[1].lower() not in ("frame", "img", "image"):
        parts.append(prefix[1])
    return "/".join(parts) or "."


def _assign_splits(items: list[Item], source: Source, layout: Layout) -> Iterator[Finding]:
    split = source.split or layout.split
    if split is None:
        # A video with frames in two splits' folders is held out as a whole.
        held = {item.video: item.split for item in items if is_held_out(item)}
        for item in items:
            item.split = held.get(item.video, item.split)
        return
    videos = list(dict.fromkeys(item.video for item in items))
    split_of = dict.fromkeys(videos, "train")
    for name, entries in (("val", split.val), ("test", split.test)):
        for entry in entries:
            named = [video for video in videos if names_video(entry, video)]
            split_of.update(dict.fromkeys(named, name))
            if source.split and videos and not named:
                reason = (
                    f"split.{name} names `{entry}`, but the videos are {', '.join(videos[:20])}"
                )
                yield Finding(str(source.path), reason)
    for item in items:
        item.split = split_of[item.video]


def known_patient(layout: Layout, video: str) -> str:
    """One name for an operation, whichever data set it is read from."""
    number = video_number(video)
    if layout.numbering is None or number is None:
        return video
    return layout.same_patient.get(number, f"{layout.numbering} {number}")


@cache
def video_number(video: str) -> int | None:
    numbers = re.findall(r"\d+", video)
    return int(numbers[-1]) if numbers else None


def names_video(entry: str, video: str) -> bool:
    """Whether an entry of a split list, such as `VID08`, `8` or `41-80`, means this video."""
    if entry == video:
        return True
    span, number = re.fullmatch(r"(\d+)(?:-(\d+))?", entry), video_number(video)
    return bool(span and number is not None and int(span[1]) <= number <= int(span[2] or span[1]))
