"""Leaving nothing in a frame but the inside of the body, and showing what was taken out."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from surgsynth.config.prepare import Screening
from surgsynth.data.images import resize, resize_mask, shape_of
from surgsynth.data.lens import is_blank
from surgsynth.data.outside import PROBE, is_outside_body
from surgsynth.data.overlays import Overlays
from surgsynth.data.sheet import draw_sheet
from surgsynth.seeding import seed_for

BLANK, OUTSIDE = "black or blank", "outside the body"
PROBES_PER_VIDEO = 9
# Neither a name nor a face can be made out in a frame with a shorter side.
SMALLEST_SIDE = 64
SHEET_ROWS = 24


@dataclass(frozen=True)
class Screened:
    image: np.ndarray
    # The whole frame at one small size. What is decided on it holds at every working size.
    probe: np.ndarray
    # Why the frame is of no use, if it is not.
    fault: str | None = None
    # Where overlays were painted over, and how the probe looked before.
    covered: np.ndarray | None = None
    before: np.ndarray | None = None


class Screen:
    """For the frames of one video. `probes` are a few of them, and are read only if needed."""

    def __init__(self, settings: Screening, probes: Iterable[np.ndarray]) -> None:
        self.settings = settings
        legible = (p for p in probes if min(p.shape[:2]) >= SMALLEST_SIDE and not is_blank(p))
        self.overlays = Overlays(legible) if settings.overlays else None

    def __call__(self, image: np.ndarray) -> Screened:
        probe, covered, before = resize(image, PROBE), None, None
        if is_blank(probe):
            return Screened(image, probe, BLANK)
        if min(image.shape[:2]) < SMALLEST_SIDE:
            return Screened(image, probe)
        if self.overlays:
            image, covered = self.overlays.remove(image)
        if covered is not None:
            before, probe = probe, resize(image, PROBE)
        fault = BLANK if is_blank(probe) else None
        if not fault and self.settings.out_of_body and is_outside_body(probe):
            fault = OUTSIDE
        return Screened(image, probe, fault, covered, before)


class ScreeningSheet:
    """A sample of what was dropped and masked. It shows names and faces, so it is private."""

    def __init__(self) -> None:
        self.masked = 0
        self._dropped: dict[tuple[int, int], np.ndarray] = {}
        self._cleaned: dict[tuple[int, int], np.ndarray] = {}
        self._noted: dict[tuple[str, bool], int] = {}

    def note(self, video: str, screened: Screened) -> None:
        if screened.fault == OUTSIDE:
            picture = screened.probe if screened.before is None else screened.before
            self._keep(self._dropped, video, picture, 2 * SHEET_ROWS)
        elif not screened.fault and screened.covered is not None and screened.before is not None:
            self.masked += 1
            covered = resize_mask(screened.covered.astype(np.uint8), shape_of(screened.before))
            outlines = cv2.findContours(covered, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            before = cv2.drawContours(screened.before.copy(), outlines, -1, (0, 255, 0))
            self._keep(self._cleaned, video, np.stack([before, screened.probe]), SHEET_ROWS)

    def _keep(self, kept: dict, video: str, picture: np.ndarray, most: int) -> None:
        """Every video gets a place before any gets a second."""
        key = video, kept is self._dropped
        turn = self._noted[key] = self._noted.get(key, 0) + 1
        kept[turn, seed_for(video)] = picture
        if len(kept) > most:
            del kept[max(kept)]

    def save(self, file: Path) -> bool:
        """Whether there was anything to show."""
        dropped = [self._dropped[key] for key in sorted(self._dropped)]
        cleaned = [self._cleaned[key] for key in sorted(self._cleaned)]
        if not dropped and not cleaned:
            file.unlink(missing_ok=True)
            return False
        empty = np.full((PROBE[1], PROBE[0], 3), 255, np.uint8)
        rows = []
        for row in range(max(len(cleaned), -(-len(dropped) // 2))):
            outside = [*dropped[2 * row : 2 * row + 2], empty, empty][:2]
            rows.append([*outside, *(cleaned[row] if row < len(cleaned) else ())])
        file.parent.mkdir(parents=True, exist_ok=True)
        titles = ["dropped: outside the body", "", "overlays found", "as it is used"]
        draw_sheet(rows, titles).save(file)
        return True
