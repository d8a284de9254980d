"""Streaming unlabelled frames from image and video files, without black ones or duplicates."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from surgsynth.config.prepare import Prepare
from surgsynth.data.images import Shape, Unreadable, fit, read_rgb, shape_of
from surgsynth.data.item import Item
from surgsynth.data.lens import is_blank
from surgsynth.data.video import sample_video
from surgsynth.errors import BadFile, Finding
from surgsynth.progress import in_threads

# A paused recording repeats a frame up to coding noise.
FROZEN_DIFFERENCE = 0.25


@dataclass(frozen=True)
class Frame:
    item: Item
    origin: str
    image: np.ndarray
    original_shape: Shape


def evenly_spaced(count: int, most: int | None) -> list[int]:
    return np.linspace(0, count - 1, min(count, most or count)).round().astype(int).tolist()


@dataclass
class FrameReader:
    shape: Shape
    settings: Prepare
    threads: int
    # For a quick look at long videos.
    first_frames_only: int | None = None
    skipped: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    _seen: dict[bytes, str] = field(default_factory=dict)

    def read(self, items: Iterable[Item]) -> Iterator[Frame]:
        for _, of_video in groupby(items, lambda item: (item.patient, item.video)):
            previous = None
            for frame in self._decode(list(of_video)):
                if reason := self._reason_to_drop(frame, previous):
                    self.skipped.append(Finding(frame.origin, reason))
                else:
                    previous = frame
                    yield frame

    def forget_frames(self) -> None:
        self._seen.clear()

    def _reason_to_drop(self, frame: Frame, previous: Frame | None) -> str | None:
        if is_blank(frame.image):
            return "black or blank"
        digest = hashlib.sha1(frame.image.tobytes(), usedforsecurity=False).digest()
        if digest in self._seen:
            return f"duplicate of {self._seen[digest]}"
        self._seen[digest] = frame.origin
        if previous and cv2.absdiff(frame.image, previous.image).mean() < FROZEN_DIFFERENCE:
            return f"duplicate of {previous.origin}"
        return None

    def _decode(self, items: list[Item]) -> Iterator[Frame]:
        stills = [item for item in items if not item.is_video]
        chosen = [stills[i] for i in evenly_spaced(len(stills), self.settings.max_frames_per_video)]
        for result in in_threads(self._decode_still, chosen, self.threads):
            if isinstance(result, Frame):
                yield result
            else:
                self._note(result)
        for item in items:
            if item.is_video:
                try:
                    yield from islice(self._decode_video(item), self.first_frames_only)
                except BadFile as error:
                    self._note(error)

    def _note(self, error: BadFile) -> None:
        (self.skipped if isinstance(error, Unreadable) else self.errors).append(error.finding)

    def _decode_still(self, item: Item) -> Frame | BadFile:
        try:
            image = read_rgb(Path(item.path))
        except BadFile as error:
            return error
        return Frame(item, item.path, fit(image, self.shape), shape_of(image))

    def _decode_video(self, item: Item) -> Iterator[Frame]:
        rate, most = self.settings.frames_per_second, self.settings.max_frames_per_video
        for seconds, image in sample_video(item.path, rate, most):
            origin = f"{item.path} at {seconds:.2f} s"
            yield Frame(item, origin, fit(image, self.shape), shape_of(image))
