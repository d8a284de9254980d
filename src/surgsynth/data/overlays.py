"""Removing what a recorder draws over the picture: names, clocks, logos and panels."""

from collections import Counter
from collections.abc import Iterable

import cv2
import numpy as np

from surgsynth.data.images import Shape, resize, resize_mask, shape_of
from surgsynth.data.text_finder import (
    SURE,
    Box,
    grown,
    likely_text_boxes,
    strongest_channel,
    text_boxes,
)

# Frames are searched at a size between these widths.
NARROWEST, WIDEST = 448, 960
ENOUGH_PROBES = 4
FILL_SHRINK = 6


class Overlays:
    """Of one video. What stays in place is found once, from frames spread over the video."""

    def __init__(self, probes: Iterable[np.ndarray]) -> None:
        views = list(map(_search_view, probes))
        shapes = Counter(map(shape_of, views))
        self.shape: Shape | None = max(shapes, key=shapes.__getitem__, default=None)
        self.fixed: list[Box] = []
        if views := [view for view in views if shape_of(view) == self.shape]:
            # Moving tissue blurs in the mean, and even faint text stands out.
            mean = np.asarray(np.mean(views, 0, dtype=np.float32).round(), np.uint8)
            self.fixed = text_boxes(mean, 0.85 if len(views) >= ENOUGH_PROBES else SURE)
            self.fixed += _fixed_graphics(views, mean)

    def remove(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The image with its overlays painted over, and where they were, if anywhere."""
        view = _search_view(image)
        fixed = self.fixed if shape_of(view) == self.shape else []
        boxes = fixed + likely_text_boxes(view, fixed)
        if not boxes:
            return image, None
        covered = np.zeros(view.shape[:2], np.uint8)
        for left, top, right, bottom in boxes:
            covered[top:bottom, left:right] = 1
        small = view.shape[1] // FILL_SHRINK, max(1, view.shape[0] // FILL_SHRINK)
        # No pixel that touches an overlay is a source of the fill.
        holes = (resize(covered * 255, small) > 0).astype(np.uint8)
        fill = cv2.inpaint(resize(view, small), holes, 3, cv2.INPAINT_TELEA)
        covered = resize_mask(covered, shape_of(image))
        cleaned = cv2.copyTo(cv2.resize(fill, shape_of(image)), covered, image.copy())
        return cleaned, covered.astype(bool)


def _search_view(image: np.ndarray) -> np.ndarray:
    width, height = shape_of(image)
    scale = np.clip(longer := max(width, height), NARROWEST, WIDEST) / longer
    return resize(image, (max(8, round(width * scale)), max(8, round(height * scale))))


def _contrast(view: np.ndarray, reach: int) -> np.ndarray:
    square = np.ones((reach, reach), np.uint8)
    return strongest_channel(cv2.morphologyEx(view, cv2.MORPH_GRADIENT, square))


def _fixed_graphics(views: list[np.ndarray], mean: np.ndarray) -> list[Box]:
    """Sharp shapes that keep their place and their colour while the scene changes."""
    # Where the camera stands still, the tissue keeps them too.
    thumbnails = np.array([resize(view, (32, 18)) for view in views], np.float32)
    if len(views) < ENOUGH_PROBES or np.quantile(thumbnails.std(0).mean(2), 0.75) < 10:
        return []
    changes = np.array([strongest_channel(cv2.absdiff(view, mean)) for view in views])
    steady = (changes <= 12).mean(0) >= 0.85
    sharp = _contrast(mean, 3) > np.maximum(40, 0.5 * _contrast(mean, 9))
    # Only the dark side of the lens's rim is steady.
    drawn = (steady & sharp & (strongest_channel(mean) > 80)).astype(np.uint8)
    joined = cv2.morphologyEx(drawn, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
    boxes = []
    for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, across, down = cv2.boundingRect(outline)
        if drawn[y : y + down, x : x + across].sum() >= 30 and across * down < drawn.size / 5:
            boxes.append(grown((x, y, x + across, y + down), 12, 12, mean))
    return boxes
