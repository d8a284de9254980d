"""The one place where video files become arrays. Time is the frames' own, never the header's."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from surgsynth.data.images import Shape, Unreadable, shape_of
from surgsynth.data.stereo import Packing, one_eye, packing_of
from surgsynth.data.timeline import SLACK_SECONDS, Timeline
from surgsynth.errors import BadFile

# Packets that wait for a wanted frame are decoded anyway beyond this many, to bound memory.
MOST_WAITING = 600
STEREO_PROBES = 5
BEYOND_ANY_END = 1e7  # seconds


class Video:
    """One pass through a file, by `frames` or by `sample`. A frame's `time` starts at 0."""

    def __init__(self, path: str | Path) -> None:
        self.path, self._timeline = str(path), Timeline(str(path))
        self._timeline.load_index()
        self.rate = self._timeline.rate
        stream = self._timeline.stream
        self._decoder = stream.codec_context
        self._decoder.thread_type, self._decoder.thread_count = "AUTO", cv2.getNumThreads()
        self._pixel_aspect = {
            (self._decoder.width, self._decoder.height): stream.sample_aspect_ratio
        }
        self._due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._timeline.container.close()

    @cached_property
    def shape(self) -> Shape:
        """Of what `rgb` gives for the first frame."""
        with Video(self.path) as again:
            for frame in again.frames():
                return shape_of(again.rgb(frame))
        raise Unreadable(self.path, "is a video with no frames")

    @cached_property
    def packing(self) -> Packing | None:
        return _packing(self.path, _stamp(self.path))

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame as it is stored. Pass it to `rgb` for the picture that a player shows."""
        self._due, last = -math.inf, -1
        for frame in self._due_frames():
            # Raw streams and AVI stamp frames in the order of decoding.
            last = frame.pts = max(frame.pts or 0, last + 1)
            yield frame

    def sample(
        self, interval: float, most: int | None = None, keyframes_only: bool = False
    ) -> Iterator[av.VideoFrame]:
        """The first frame of each interval, which is widened to spread `most` over the video."""
        length = _measure(self.path, _stamp(self.path))[0] if most else 0
        step = max(interval, length / (most or 1))
        for count, frame in enumerate(islice(self._due_frames(keyframes_only), most), 1):
            seconds = time_of(frame) + SLACK_SECONDS
            if most and seconds > self._due + step:  # After a pause, the rest is spread anew.
                self._due, step = (
                    time_of(frame),
                    max(interval, (length - seconds) / (most - count + 1)),
                )
            self._due += step * (1 + max(0, (seconds - self._due) // step))
            yield frame

    def rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Upright, with square pixels, and of one eye."""
        return one_eye(self._displayed(frame), self.packing)

    def _displayed(self, frame: av.VideoFrame) -> np.ndarray:
        # The parts of a joined file may differ in size, and then only the decoder knows.
        aspect = self._pixel_aspect.setdefault(
            (frame.width, frame.height), self._decoder.sample_aspect_ratio
        )
        width = round(frame.width * aspect) if aspect and 1 / 4 < aspect < 4 else frame.width
        image = frame.to_ndarray(width=width, height=frame.height, format="rgb24")
        return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))

    def _due_frames(self, keyframes_only: bool = False) -> Iterator[av.VideoFrame]:
        """Decodes only from the last keyframe before `_due`, which the reader moves on."""
        waiting: list[av.Packet] = []
        sought, is_needed = self._due, False
        for packet in self._timeline.packets():
            is_early = (packet.pts or 0) * self._timeline.tick + SLACK_SECONDS < self._due
            if packet.is_keyframe and is_early:
                waiting.clear()
                self._decoder.flush_buffers()
            if packet.is_keyframe or not keyframes_only:
                waiting.append(packet)
            is_needed = is_needed or not is_early
            if is_needed or len(waiting) > MOST_WAITING:
                for one in waiting:
                    yield from self._decode(one)
                waiting.clear()
            if sought != self._due:
                sought = self._due
                is_needed = self._timeline.end * self._timeline.tick > self._due
                self._timeline.skip_to(self._due)
        yield from self._decode(None)

    def _decode(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        tick = self._timeline.tick
        is_early = packet is not None and (packet.pts or 0) * tick + SLACK_SECONDS < self._due
        self._decoder.skip_frame = "NONREF" if is_early else "DEFAULT"
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:  # A damaged packet costs its own frame only.
            return
        for frame in frames:
            frame.pts, frame.time_base = frame.pts or 0, self._timeline.stream.time_base
            if time_of(frame) + SLACK_SECONDS >= self._due:
                yield frame


def time_of(frame: av.VideoFrame) -> float:
    return frame.time or 0.0


def is_playable(path: str) -> bool:
    """Whether it gives a frame. Reads only the start of the file."""
    with suppress(BadFile), Video(path) as video:
        return next(video.frames(), None) is not None
    return False


def video_seconds(path: str) -> float:
    """0 for a broken file. One without an index, such as `.ts`, is read through but not decoded."""
    with suppress(BadFile):
        return _measure(path, _stamp(path))[0]
    return 0


def sample_video(path: str, rate: float, most: int | None) -> Iterator[tuple[float, np.ndarray]]:
    """Times and RGB frames: `rate` a second, or `most` spread over the whole video."""
    frame = None
    with Video(path) as video:
        for frame in video.sample(1 / rate, most):
            yield time_of(frame), video.rgb(frame)
    if frame is None:
        raise Unreadable(path, "is a video with no frames")
    require_whole(path)


def require_whole(path: str) -> None:
    """Refuses a file that ends well before its header says, as a half-copied one does."""
    length, missing = _measure(path, _stamp(path))
    if missing > 1 + 0.05 * length:
        raise Unreadable(path, f"breaks off at {length:.0f} of {length + missing:.0f} s")


def _stamp(path: str) -> tuple[int, int] | None:
    """Part of the caches' keys, so that a file that has changed is read again."""
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns
    return None


@lru_cache(maxsize=4096)
def _measure(path: str, stamp: object) -> tuple[float, float]:
    """The seconds that the file holds, and those that its header promises beyond them."""
    timeline = Timeline(path)
    with timeline.container:
        timeline.load_index()
        timeline.skip_to(BEYOND_ANY_END)
        claimed, has_end = timeline.claimed_seconds, sum(1 for _ in timeline.packets())
    if not has_end:  # The index of a file that breaks off points past its end.
        timeline = Timeline(path)
        with timeline.container:
            deque(timeline.packets(), maxlen=0)
    return timeline.end * timeline.tick, claimed - timeline.stamped_end


@lru_cache(maxsize=4096)
def _packing(path: str, stamp: object) -> Packing | None:
    with Video(path) as video:
        return packing_of(map(video._displayed, video.sample(1, STEREO_PROBES, True)))
