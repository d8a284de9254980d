"""Finding lines of text, with the PP-OCR models that the rapidocr package ships."""

import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from surgsynth.data.images import resize, shape_of
from surgsynth.errors import UserError

Box = tuple[int, int, int, int]  # left, top, right, bottom
STRIDE, LINE_HEIGHT = 32, 48
TALLEST_LINE = 60
LEAST_CONFIDENCE, SURE = 0.6, 0.93
# The step in any channel that the side of a letter makes, at least.
STROKE_CONTRAST = 32
_loading = threading.Lock()


def text_boxes(image: np.ndarray, sure: float = SURE) -> list[Box]:
    """Looks at the whole image, which costs many times as much as `likely_text_boxes`.

    Rows of glints look like text, so a line must be legible, unless the detector's confidence
    is above `sure`. That lets through scripts which the recogniser does not know.
    """
    width, height = shape_of(image)
    padded = np.pad(image, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)), "edge")
    chance = _run("det", padded)[0, :height, :width]
    _, labels, stats, _ = cv2.connectedComponentsWithStats((chance > 0.3).astype(np.uint8))
    boxes = []
    for label, (x, y, across, down, _) in enumerate(stats.tolist()[1:], 1):
        window = np.s_[y : y + down, x : x + across]
        confidence = chance[window][labels[window] == label].mean()
        if confidence > LEAST_CONFIDENCE and down >= 3 and across >= 1.5 * down:
            # The detector marks only a line's core.
            reach = round(across * down / (across + down)) + 2
            box = grown((x, y, x + across, y + down), reach, reach, image)
            is_line = across >= 5.5 * down and down < TALLEST_LINE
            if (is_line and confidence > sure) or _is_legible(
                image[box[1] : box[3], box[0] : box[2]]
            ):
                boxes.append(box)
    return boxes


def likely_text_boxes(image: np.ndarray, known: list[Box]) -> list[Box]:
    """Looks only where upright strokes stand in a row, outside the `known` boxes."""
    boxes = []
    for left, top, right, bottom in _rows_of_strokes(image, known):
        if found := text_boxes(image[top:bottom, left:right]):
            boxes += [(left + a, top + b, left + c, top + d) for a, b, c, d in found]
            # The line may go on, faintly, over brighter ground.
            line = text_boxes(image[top:bottom], sure=0.9)
            boxes += [(a, top + b, c, top + d) for a, b, c, d in line]
    return boxes


def _is_legible(line: np.ndarray) -> bool:
    width = np.clip(round(line.shape[1] * LINE_HEIGHT / line.shape[0]), LINE_HEIGHT, 1600)
    chances = _run("rec", resize(line, (int(width), LINE_HEIGHT)))
    # Symbol 0 is the gap between letters, and a letter may last for several steps.
    symbols = chances.argmax(1)
    letters = (symbols != 0) & (np.diff(symbols, prepend=0) != 0)
    return bool(np.sum(chances.max(1)[letters] > 0.85) >= max(3, letters.sum() / 2))


def grown(box: Box, across: int, down: int, image: np.ndarray) -> Box:
    left, top, right, bottom = box
    width, height = shape_of(image)
    return (
        max(0, left - across),
        max(0, top - down),
        min(width, right + across),
        min(height, bottom + down),
    )


def strongest_channel(image: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def _rows_of_strokes(image: np.ndarray, known: list[Box]) -> list[Box]:
    steps = strongest_channel(cv2.absdiff(image[:, 2:], image[:, :-2]))
    sides = cv2.erode((steps > STROKE_CONTRAST).astype(np.uint8), np.ones((4, 1), np.uint8))
    for left, top, right, bottom in known:
        sides[top:bottom, left:right] = 0
    starts = cv2.subtract(sides[:, 1:], sides[:, :-1])
    rows = cv2.morphologyEx(sides, cv2.MORPH_CLOSE, np.ones((1, 25), np.uint8))
    rows = cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((3, 21), np.uint8))
    wanted = np.zeros(sides.shape, np.uint8)
    for outline in cv2.findContours(rows, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, across, down = cv2.boundingRect(outline)
        # Three letters have at least this many sides.
        if starts[y : y + down, x : x + across].sum(1).max() >= 6:
            left, top, right, bottom = grown(
                (x, y, x + across, y + down), max(16, down), max(12, down // 2), image
            )
            wanted[top:bottom, left:right] = 1
    outlines = cv2.findContours(wanted, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, outlines)]


def _run(model: str, image: np.ndarray) -> np.ndarray:
    pixels = image[..., ::-1].transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
    with _loading:
        session = _session(model)
    return session.run(None, {"x": np.ascontiguousarray(pixels)})[0][0]


@cache
def _session(model: str) -> Any:
    import onnxruntime

    # rapidocr's own pipeline enlarges every image to 736 pixels, which would undo the saving.
    package = find_spec("rapidocr")
    files = (
        sorted(Path(str(package.origin)).parent.glob(f"models/*_{model}_*.onnx")) if package else []
    )
    if not files:
        raise UserError("The text models are missing. Run `pip install 'rapidocr>=3.10,<4'`.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Frames are worked on in parallel instead.
    return onnxruntime.InferenceSession(files[-1], options, ["CPUExecutionProvider"])
