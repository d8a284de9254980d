"""Pictures that any segmenter can learn in seconds: a box of its own colour for each class."""

import numpy as np

from surgsynth.data.images import resize
from surgsynth.data.labelled import Scene

SIZE = (72, 48)
BOXES = {"background": 0, "gallbladder": 1, "tool": 2, "duct": 3}
COLORS = np.array([[150, 50, 50], [90, 200, 60], [210, 210, 230], [40, 60, 200]])


def box_scene(name, seed, classes=BOXES):
    rng, mask = np.random.default_rng(seed), np.zeros(SIZE[::-1], np.uint8)
    for index, cell in zip(range(1, len(classes)), rng.permutation(6), strict=False):
        top, left = 24 * np.array(divmod(cell, 3)) + rng.integers(0, 4, 2)
        mask[top : top + 21, left : left + 21] = index
    grain = resize(rng.integers(0, 30, (24, 36, 3), np.uint8), SIZE)
    return Scene(name, (COLORS[mask] - 15 + grain).astype(np.uint8), mask)
