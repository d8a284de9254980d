"""Streaming screened frames from image and video files, without black ones or duplicates."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from surgsynth.config.prepare import Prepare
from surgsynth.data.images import Shape, Unreadable, fit, read_rgb, shape_of
from surgsynth.data.item import Item
from surgsynth.data.screen import PROBES_PER_VIDEO, Screen, Screened, ScreeningSheet
from surgsynth.data.stereo import one_eye, packing_of
from surgsynth.data.video import sample_video
from surgsynth.errors import BadFile, Finding
from surgsynth.progress import in_threads

# A paused recording repeats a frame up to coding noise.
FROZEN_DIFFERENCE = 0.25
# An item, and a video's second and frame. A still has neither: it is decoded in a thread.
Place = tuple[Item, float | None, np.ndarray | None]


@dataclass(frozen=True)
class Frame:
    item: Item
    seconds: float | None
    image: np.ndarray
    original_shape: Shape

    @property
    def origin(self) -> str:
        return origin_of(self.item, self.seconds)


def origin_of(item: Item, seconds: float | None) -> str:
    return item.path if seconds is None else f"{item.path} at {seconds:.2f} s"


def evenly_spaced(count: int, most: int | None) -> list[int]:
    return np.linspace(0, count - 1, min(count, most or count)).round().astype(int).tolist()


def capped(settings: Prepare, train: list[Item]) -> Prepare:
    """With `max_frames` shared out among the training videos."""
    if not settings.max_frames or not train:
        return settings
    each = max(1, settings.max_frames // len({item.video for item in train}))
    limit = min(each, settings.max_frames_per_video or each)
    return settings.model_copy(update={"max_frames_per_video": limit})


def by_video(items: Iterable[Item]) -> Iterator[list[Item]]:
    return (list(group) for _, group in groupby(items, lambda item: (item.patient, item.video)))


def read_still(item: Item) -> np.ndarray:
    image = read_rgb(Path(item.path))
    return one_eye(image, packing_of([image]))


def places_in(
    video: list[Item], rate: float, most: int | None, faults: list[BadFile]
) -> Iterator[Place]:
    stills = [item for item in video if not item.is_video]
    for number in evenly_spaced(len(stills), most):
        yield stills[number], None, None
    for item in video:
        if item.is_video:
            try:
                for seconds, image in sample_video(item.path, rate, most):
                    yield item, seconds, image
            except BadFile as error:
                faults.append(error)


def probes_of(video: list[Item]) -> Iterator[np.ndarray]:
    """A few frames from all over a video, whatever the caps. Faults are left to the full pass."""
    for item, _, image in places_in(video, 5, PROBES_PER_VIDEO, []):
        with suppress(BadFile):
            yield read_still(item) if image is None else image


@dataclass
class FrameReader:
    # None leaves each frame its own size.
    shape: Shape | None
    settings: Prepare
    threads: int
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    sheet: ScreeningSheet = field(default_factory=ScreeningSheet)
    _seen: dict[bytes, str] = field(default_factory=dict)

    def read(self, items: Iterable[Item]) -> Iterator[Frame]:
        rate, most = self.settings.frames_per_second, self.settings.max_frames_per_video
        for video in by_video(items):
            faults: list[BadFile] = []
            places = places_in(video, rate, most, faults)
            screen = Screen(self.settings.screen, probes_of(video))
            previous = None
            for result in in_threads(partial(self._screened, screen), places, self.threads):
                if isinstance(result, BadFile):
                    faults.append(result)
                    continue
                frame, screened = result
                if reason := screened.fault or self._duplicate(frame, screened.probe, previous):
                    self.skipped.append(Finding(frame.origin, reason))
                else:
                    previous = frame.origin, screened.probe
                    yield frame
                if reason == screened.fault:
                    self.sheet.note(frame.item.video, screened)
            for fault in faults:
                (self.skipped if isinstance(fault, Unreadable) else self.errors).append(
                    fault.finding
                )

    def forget_frames(self) -> None:
        self._seen.clear()

    def _screened(self, screen: Screen, place: Place) -> tuple[Frame, Screened] | BadFile:
        item, seconds, image = place
        try:
            image = read_still(item) if image is None else image
        except BadFile as error:
            return error
        screened = screen(image)
        fitted = fit(screened.image, self.shape) if self.shape else screened.image
        return Frame(item, seconds, fitted, shape_of(image)), screened

    def _duplicate(
        self, frame: Frame, probe: np.ndarray, previous: tuple[str, np.ndarray] | None
    ) -> str | None:
        digest = hashlib.sha1(probe.tobytes(), usedforsecurity=False).digest()
        if digest in self._seen:
            return f"duplicate of {self._seen[digest]}"
        self._seen[digest] = frame.origin
        if previous and cv2.absdiff(probe, previous[1]).mean() < FROZEN_DIFFERENCE:
            return f"duplicate of {previous[0]}"
        return None
