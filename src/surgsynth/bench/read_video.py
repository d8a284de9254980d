"""Sampling a long recording, against decoding all of it with OpenCV, as 0.2.0 did."""

import math
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from surgsynth.bench.case import Case, Side
from surgsynth.data.images import Shape, resize
from surgsynth.data.video import sample_video
from surgsynth.simulate.render import render_scene

# x264's usual distance between keyframes, less a little, so that samples fall all over it.
RATE, GROUP = 25, 247


def read_video_case(work: Path, shape: Shape, seconds: int, samples: int) -> Case:
    file, length = work / "recording.mp4", math.ceil(seconds * RATE / GROUP) * GROUP
    _repeat(_write_group(work / "group.mp4", shape), file, length)

    def ours(out: Path) -> None:
        link = out / file.name  # Under a new name, so that nothing about it is remembered.
        link.symlink_to(file.resolve())
        np.save(
            out / "frames.npy", [i[::8, ::8].copy() for _, i in sample_video(str(link), 1, samples)]
        )

    def peer(out: Path) -> None:
        capture, number = cv2.VideoCapture(str(file), cv2.CAP_FFMPEG), 0
        images: list[np.ndarray] = []
        while capture.grab():
            if number * samples >= len(images) * length:
                images.append(
                    cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)[::8, ::8].copy()
                )
            number += 1
        np.save(out / "frames.npy", images)

    return Case("read_video", Side(ours, samples), "OpenCV", Side(peer, samples))


def _write_group(file: Path, shape: Shape) -> Path:
    """A pan over a rendered frame, from one keyframe to the next."""
    picture = resize(render_scene("video", (448, 256), 1, phantom_patient=0).image, shape)
    with av.open(str(file), "w") as container:
        options = {"preset": "veryfast", "x264-params": f"keyint={GROUP}:scenecut=0"}
        stream = container.add_stream("libx264", RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = shape
        for number in range(GROUP):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, 3 * number, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file


def _repeat(group: Path, file: Path, frames: int) -> None:
    with av.open(str(file), "w") as container:
        for start in range(0, frames, GROUP):
            with av.open(str(group)) as source:
                if not start:
                    stream = container.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    if packet.pts is not None and packet.dts is not None and packet.time_base:
                        shift = int(Fraction(start, RATE) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        container.mux(packet)
