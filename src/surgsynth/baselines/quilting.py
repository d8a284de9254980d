"""Image quilting (Efros and Freeman 2001): patches overlap, and are cut where they differ least."""

import numpy as np

from surgsynth.data.images import Shape

BEST_FEW = 5


def quilt(patches: np.ndarray, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """`patches` are square, shaped (n, side, side, 3)."""
    side, (width, height), stock = patches.shape[1], shape, patches.astype(np.float32)
    overlap = max(1, side // 4)
    canvas = np.zeros((height + side, width + side, 3), np.float32)
    for top in range(0, height, side - overlap):
        for left in range(0, width, side - overlap):
            place = canvas[top : top + side, left : left + side]
            laid = np.zeros((side, side), bool)
            laid[: overlap if top else 0] = laid[:, : overlap if left else 0] = True
            misfits = np.square(stock[:, laid] - place[laid]).sum((1, 2))
            patch = stock[rng.choice(np.flatnonzero(misfits <= np.sort(misfits)[:BEST_FEW].max()))]
            errors, taken = np.square(patch - place).sum(2), np.ones((side, side), bool)
            if left:
                taken[:, :overlap] &= right_of_cheapest_cut(errors[:, :overlap])
            if top:
                taken[:overlap] &= right_of_cheapest_cut(errors[:overlap].T).T
            place[taken] = patch[taken]
    return canvas[:height, :width].astype(np.uint8)


def right_of_cheapest_cut(errors: np.ndarray) -> np.ndarray:
    """The cut runs from top to bottom, moves at most one column a row, and counts as right."""
    costs = np.pad(errors, ((0, 0), (1, 1)), constant_values=np.inf)
    for row in range(1, len(costs)):
        above = costs[row - 1]
        costs[row, 1:-1] += np.minimum.reduce([above[:-2], above[1:-1], above[2:]])
    cut = [int(costs[-1].argmin())]
    for above in costs[-2::-1]:
        cut.append(cut[-1] - 1 + int(above[cut[-1] - 1 : cut[-1] + 2].argmin()))
    return np.arange(errors.shape[1]) >= np.array(cut[::-1])[:, None] - 1
