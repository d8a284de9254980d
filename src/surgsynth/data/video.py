"""The one place where video files become arrays."""

from collections.abc import Iterator

import cv2
import numpy as np

from surgsynth.data.images import MAX_PIXELS, Unreadable
from surgsynth.errors import BadFile


def video_seconds(path: str) -> float:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG)
    rate = capture.get(cv2.CAP_PROP_FPS)
    return max(0, capture.get(cv2.CAP_PROP_FRAME_COUNT) / rate) if rate > 0 else 0


def sample_video(path: str, rate: float, most: int | None) -> Iterator[tuple[float, np.ndarray]]:
    """Times and RGB frames: `rate` a second, or `most` spread over the whole video."""
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG)
    width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
    if width * height > MAX_PIXELS:
        raise BadFile(path, f"has more than {MAX_PIXELS:,} pixels; scale it down")
    length = video_seconds(path)
    interval = max(1 / rate, length / most if most else 0)
    due, seconds = 0.0, None
    while capture.grab():
        seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if seconds + 1e-3 < due:
            continue
        due = ((seconds + 1e-3) // interval + 1) * interval
        decoded, image = capture.retrieve()
        if decoded:
            yield seconds, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    if seconds is None:
        raise Unreadable(path, "is a video with no frames")
    if seconds < 0.95 * length - 1:
        raise Unreadable(path, f"breaks off at {seconds:.0f} of {length:.0f} s")
