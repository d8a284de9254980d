"""The fast segmenter from a video to masks, against a plain OpenCV and PyTorch loop."""

from pathlib import Path

import av
import cv2
import numpy as np
import torch
import torch.nn.functional as F

from surgsynth.bench.case import Case, Side
from surgsynth.config.segment import FastSegmenter
from surgsynth.data.images import Shape, resize
from surgsynth.runtime import Runtime
from surgsynth.segment.fast import save_fast
from surgsynth.segment.info import SegmenterInfo, numbered
from surgsynth.segment.networks import build_network, logits_of
from surgsynth.segment.predict import predict
from surgsynth.simulate.classes import NAMES
from surgsynth.simulate.render import render_scene

RATE, DISTINCT_SCENES = 25, 8


def predict_case(
    work: Path, runtime: Runtime, shape: Shape = (854, 480), frames: int = 250
) -> Case:
    """Both sides load the model in their time. Ours also writes the overlay video."""
    settings, model, video = FastSegmenter(), work / "segmenter", work / "predict.mp4"
    size = round(settings.side * shape[0] / shape[1]), settings.side
    info = SegmenterInfo(
        architecture="fast", encoder=settings.encoder, classes=numbered(list(NAMES)), size=size
    )
    torch.manual_seed(0)
    network = build_network(info, pretrained=False)
    # Random weights for the four outputs of a cell would draw a chessboard, unlike any real mask.
    for weight in network.exit.parameters():  # type: ignore[union-attr]
        weight.data = weight.data[::4].repeat_interleave(4, 0)
    save_fast(network, info, model)
    _write_video(video, shape, frames)

    @torch.inference_mode()
    def peer(out: Path) -> None:
        torch.set_num_threads(runtime.threads)
        loaded, capture = build_network(info, False, model).eval(), cv2.VideoCapture(str(video))
        for number in range(frames):
            image = cv2.resize(capture.read()[1], size, interpolation=cv2.INTER_AREA)
            pixels = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
            logits = logits_of(loaded, pixels.permute(2, 0, 1)[None] / 255)
            mask = F.interpolate(logits, shape[::-1], mode="bilinear")[0].argmax(0)
            cv2.imwrite(str(out / f"{number:06d}.png"), mask.byte().numpy())

    ours = Side(lambda out: predict(model, video, out / "masks", runtime), frames)
    return Case("predict", ours, "OpenCV and PyTorch", Side(peer, frames))


def _write_video(path: Path, shape: Shape, frames: int) -> None:
    scenes = [render_scene(str(n), (448, 252), 1, n).image for n in range(DISTINCT_SCENES)]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = shape
        for number in range(frames):
            image = np.roll(resize(scenes[number // RATE % len(scenes)], shape), number % RATE, 1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
