"""One frame, video or labelled image of a source."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from surgsynth.data.annotations.drawing import Drawing

IMAGES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".exr", ".ppm", ".pgm", ".tga"}
VIDEOS = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".mxf", ".3gp"}
VIDEOS |= {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".h264", ".h265", ".dv"}


@dataclass(slots=True)
class Item:
    name: str
    # As the layout names it. Where it does not, `patients.group_items` works it out.
    video: str
    path: str
    split: str | None = None
    # Keyed by role and, for binary masks, by class.
    companions: dict[tuple[str, str], str] | None = None
    # The path below the source's folder.
    relative: str = ""
    patient: str = ""
    # In place of a mask file.
    drawing: Drawing | None = None

    @property
    def is_video(self) -> bool:
        return posixpath.splitext(self.path)[1].lower() in VIDEOS

    def files(self, role: str) -> dict[str, Path]:
        found = (self.companions or {}).items()
        return {label: Path(path) for (its_role, label), path in found if its_role == role}
