"""`surgsynth predict`: a mask for every image and every frame, streamed."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from surgsynth.data.images import read_rgb, resize, shape_of, write_png
from surgsynth.data.item import Item
from surgsynth.data.sheet import overlay
from surgsynth.data.video import Video, require_whole
from surgsynth.errors import BadFile, Finding, refuse
from surgsynth.files import new_folder, require_new_folder, write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.inputs import list_input
from surgsynth.segment.masks import mask_at
from surgsynth.segment.predictor import Predictor, load_predictor


def predict(model: Path, source: Path, out: Path, runtime: Runtime) -> None:
    """A broken file is named at the end, so that it does not cost the others their masks."""
    require_new_folder(out)
    items = list_input(source)
    broken: list[Finding] = []
    predictor = load_predictor(model, runtime)

    def mask_image(item: Item) -> Finding | None:
        try:
            image = read_rgb(Path(item.path))
        except BadFile as error:
            return error.finding
        write_png(folder / "masks" / f"{item.name}.png", mask_at(predictor(image), shape_of(image)))
        return None

    with new_folder(out) as folder, _opencv_on_one_thread():
        write_json(folder / "classes.json", predictor.info.classes)
        if stills := [item for item in items if not item.is_video]:
            done = in_threads(mask_image, stills, predictor.callers)
            broken += filter(None, progress(done, "predict", len(stills)))
        for item in (item for item in items if item.is_video):
            alone = len(items) == 1
            masks = folder / "masks" / ("" if alone else item.name)
            film = folder / ("overlay.mp4" if alone else f"overlays/{item.name}.mp4")
            try:
                _mask_video(predictor, item, masks, film)
            except BadFile as error:
                broken.append(error.finding)
        if not (folder / "masks").exists():
            refuse("The input cannot be used", broken)
    refuse(f"The masks are in {out}, but for these", broken)


def _mask_video(predictor: Predictor, item: Item, masks: Path, film: Path) -> None:
    with Video(item.path) as video:
        # H.264 needs even sides.
        width, height = (side + side % 2 for side in video.shape)

        def paint(job: tuple[int, np.ndarray, av.VideoFrame]) -> av.VideoFrame:
            number, image, original = job
            mask = mask_at(predictor(image), shape_of(image))
            write_png(masks / f"{number:06d}.png", mask)
            painted = resize(overlay(image, mask, predictor.info.classes), (width, height))
            planes = np.asarray(cv2.cvtColor(painted, cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.time_base = original.pts, original.time_base
            return frame

        jobs = ((n, video.rgb(frame), frame) for n, frame in enumerate(video.frames()))
        film.parent.mkdir(parents=True, exist_ok=True)
        with av.open(film, "w") as container:
            stream = container.add_stream("libx264", video.rate, {"preset": "ultrafast"})
            stream.codec_context.width, stream.codec_context.height = width, height
            # Fine enough to keep the times of a video whose frame rate varies.
            stream.codec_context.time_base = Fraction(1, 90_000)
            for frame in progress(in_threads(paint, jobs, predictor.callers), "predict"):
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    require_whole(item.path)


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """Each core has a frame of its own."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)
