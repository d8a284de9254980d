"""What one source was found to hold."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgsynth.data.images import Shape
from surgsynth.data.sheet import draw_sheet
from surgsynth.errors import Finding

THUMBNAIL, SHEET_COLUMNS, SHEET_ROWS = (224, 128), 6, 3


@dataclass
class Survey:
    title: str
    items: int = 0
    videos: int = 0
    patients: set[str] = field(default_factory=set)
    # How many of the items have a mask.
    labelled: int = 0
    sizes: Counter[Shape] = field(default_factory=Counter)
    class_shares: dict[str, float] = field(default_factory=dict)
    pictures: list[np.ndarray] = field(default_factory=list)
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    is_estimate: bool = False

    def describe(self) -> str:
        about = "about " if self.is_estimate else ""
        lines = [f"{self.title}: {about}{self.items} usable images, {self.videos} videos"]
        if self.sizes:
            sizes = (f"{w}x{h} ({count})" for (w, h), count in self.sizes.most_common(8))
            lines.append(f"  sizes: {', '.join(sizes)}")
        if self.class_shares:
            shares = (f"{name} {share:.1%}" for name, share in self.class_shares.items())
            lines.append(f"  classes: {', '.join(shares)}")
        lines += [f"  skipped {finding}" for finding in self.skipped[:20]]
        if len(self.skipped) > 20:
            lines.append(f"  skipped {len(self.skipped) - 20} more; --json lists them all")
        return "\n".join(lines)

    def save_sheet(self, file: Path) -> None:
        starts = range(0, len(self.pictures), SHEET_COLUMNS)
        rows = [self.pictures[start : start + SHEET_COLUMNS] for start in starts]
        file.parent.mkdir(parents=True, exist_ok=True)
        draw_sheet(rows, legend=[name for name in self.class_shares if name != "ignore"]).save(file)
