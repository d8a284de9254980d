"""What one source was found to hold."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgsynth.data.images import Shape
from surgsynth.data.item import Item
from surgsynth.data.patients import PATTERN_HINT, listed
from surgsynth.data.screen import ScreeningSheet
from surgsynth.data.sheet import draw_sheet
from surgsynth.errors import Finding
from surgsynth.text import counted

THUMBNAIL, SHEET_COLUMNS, SHEET_ROWS = (224, 128), 6, 3


@dataclass
class Survey:
    title: str
    items: int = 0
    videos: int = 0
    patients: set[str] = field(default_factory=set)
    # The grouping and the splits, as `note_patients` words them.
    grouping: list[str] = field(default_factory=list)
    # How many of the items have a mask.
    labelled: int = 0
    sizes: Counter[Shape] = field(default_factory=Counter)
    class_shares: dict[str, float] = field(default_factory=dict)
    pictures: list[np.ndarray] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    is_estimate: bool = False
    screened: ScreeningSheet = field(default_factory=ScreeningSheet)

    def note_patients(self, items: Iterable[Item]) -> None:
        """Record who is in which split, and which videos were taken for one patient."""
        splits: dict[str | None, dict[str, dict[str, None]]] = {}
        for item in items:
            splits.setdefault(item.split, {}).setdefault(item.patient, {})[item.video] = None
        self.patients = {patient for patients in splits.values() for patient in patients}
        self.grouping = []
        for split in (None, "train", "val", "test"):
            names = [
                f"{patient} ({len(videos)} videos)" if len(videos) > 1 else patient
                for patient, videos in splits.get(split, {}).items()
            ]
            if names:
                self.grouping.append(
                    f"{split or 'all'}, {counted(len(names), 'patient')}: {listed(names)}"
                )
        if any(len(videos) > 1 for patients in splits.values() for videos in patients.values()):
            self.grouping.append(PATTERN_HINT)

    def describe(self) -> str:
        about = "about " if self.is_estimate else ""
        images = counted(self.items, "usable image")
        lines = [f"{self.title}: {about}{images}, {counted(self.videos, 'video')}"]
        lines += [f"  {line}" for line in self.grouping]
        if self.sizes:
            sizes = (f"{w}x{h} ({count})" for (w, h), count in self.sizes.most_common(8))
            lines.append(f"  sizes: {', '.join(sizes)}")
        if self.class_shares:
            shares = (f"{name} {share:.1%}" for name, share in self.class_shares.items())
            lines.append(f"  classes: {', '.join(shares)}")
        if self.screened.masked:
            lines.append(f"  overlays removed from {self.screened.masked} of the frames read")
        lines += [f"  skipped {finding}" for finding in self.skipped[:20]]
        if len(self.skipped) > 20:
            lines.append(f"  skipped {len(self.skipped) - 20} more; --json lists them all")
        return "\n".join(lines)

    def save_sheet(self, file: Path) -> None:
        starts = range(0, len(self.pictures), SHEET_COLUMNS)
        rows = [self.pictures[start : start + SHEET_COLUMNS] for start in starts]
        file.parent.mkdir(parents=True, exist_ok=True)
        draw_sheet(rows, legend=[name for name in self.class_shares if name != "ignore"]).save(file)
