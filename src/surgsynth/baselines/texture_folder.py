"""A user's folder of textures, with one folder of images for each organ."""

from pathlib import Path

from surgsynth.data.labels import plain_name
from surgsynth.data.walk import walk


def texture_files(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for relative, entry in walk(folder):
        if Path(relative).suffix.lower() in (".png", ".jpg", ".jpeg") and "/" in relative:
            files.setdefault(plain_name(relative.split("/")[0]), []).append(Path(entry.path))
    return files
