"""Streaming unlabelled frames from image and video files, without black ones or duplicates."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from surgsynth.config.sections import Prepare
from surgsynth.data.catalog import Item
from surgsynth.data.images import MAX_PIXELS, Shape, Unreadable, fit, read_rgb, shape_of
from surgsynth.data.lens import is_blank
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


def video_seconds(path: str) -> float:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG)
    rate = capture.get(cv2.CAP_PROP_FPS)
    return max(0, capture.get(cv2.CAP_PROP_FRAME_COUNT) / rate) if rate > 0 else 0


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
        for _, of_video in groupby(items, lambda item: item.video):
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
        capture = cv2.VideoCapture(item.path, cv2.CAP_FFMPEG)
        width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise BadFile(item.path, f"has more than {MAX_PIXELS:,} pixels; scale it down")
        length, most = video_seconds(item.path), self.settings.max_frames_per_video
        interval = max(1 / self.settings.frames_per_second, length / most if most else 0)
        due, seconds = 0.0, None
        while capture.grab():
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if seconds + 1e-3 < due:
                continue
            due = ((seconds + 1e-3) // interval + 1) * interval
            decoded, image = capture.retrieve()
            if decoded:
                rgb = cv2.cvtColor(fit(image, self.shape), cv2.COLOR_BGR2RGB)
                yield Frame(item, f"{item.path} at {seconds:.2f} s", rgb, shape_of(image))
        if seconds is None:
            raise Unreadable(item.path, "is a video with no frames")
        if seconds < 0.95 * length - 1:
            raise Unreadable(item.path, f"breaks off at {seconds:.0f} of {length:.0f} s")
