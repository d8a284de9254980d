"""Checkpoints that are whole or absent, with the one before kept in reserve."""

import os
import zipfile
from pathlib import Path
from typing import Any

import torch

from surgsynth.files import atomic
from surgsynth.progress import log


def save_checkpoint(folder: Path, step: int, state: dict[str, Any]) -> None:
    with atomic(folder / f"{step:09d}.pt") as partial, partial.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    for old in _newest_first(folder)[2:]:
        old.unlink()


def load_checkpoint(folder: Path) -> dict[str, Any] | None:
    for path in _newest_first(folder):
        if _is_whole(path):
            return torch.load(path, map_location="cpu", weights_only=True)
        log.warning("The checkpoint %s is damaged, and is passed over.", path)
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.pt"), reverse=True)


def _is_whole(path: Path) -> bool:
    # torch.load does not compare the archive's checksums.
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, OSError, EOFError):
        return False
