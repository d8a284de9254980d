"""Listing a folder as people really keep one: with links, and with system litter."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file's path below the root, in one Unicode form, with its directory entry."""
    return _walk(str(root), "", frozenset())


def _walk(
    folder: str, prefix: str, parents: frozenset[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    if (real := os.path.realpath(folder)) in parents:
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in LITTER:
            continue
        relative = prefix + unicodedata.normalize("NFC", entry.name)
        if entry.is_dir():
            yield from _walk(entry.path, relative + "/", parents | {real})
        else:
            yield relative, entry


def natural(name: str) -> str:
    """A sort key that puts 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
