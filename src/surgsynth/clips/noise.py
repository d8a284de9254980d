"""White noise that moves with a clip's surfaces.

Warping a noise image would blur it, and take away the variance that the networks expect. So the
noise is kept on particles that ride the flow. A cell is the sum of its particles over the root of
their number, and no particle is in two cells. Every frame's noise is thus exactly white.
"""

import numpy as np

from surgsynth.data.flow import Flow

# New particles along each side of an empty cell, and the most that a cell keeps.
ACROSS, CROWD = 2, 12


class CarriedNoise:
    def __init__(self, seed: int, shape: tuple[int, int, int]) -> None:
        self.rng, self.shape = np.random.default_rng(seed), shape
        self.size = np.array([shape[2], shape[1]], np.float32)
        # In cells from the top left corner.
        self.places = np.zeros((0, 2), np.float32)
        self.values = np.zeros((0, shape[0]), np.float32)
        self._fill()

    def _cells(self) -> np.ndarray:
        x, y = self.places.astype(np.int32).T
        return y * self.shape[2] + x

    def _counts(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(cells, minlength=self.shape[1] * self.shape[2])

    def _fill(self) -> None:
        rows, columns = np.divmod(np.flatnonzero(self._counts(self._cells()) == 0), self.shape[2])
        within = (np.indices((ACROSS, ACROSS)).reshape(2, -1).T + 0.5) / ACROSS
        born = (np.stack([columns, rows], 1)[:, None] + within).reshape(-1, 2)
        values = self.rng.standard_normal((len(born), self.shape[0]), np.float32)
        self.places = np.concatenate([self.places, born], dtype=np.float32)
        self.values = np.concatenate([self.values, values])

    def _keep(self, kept: np.ndarray) -> None:
        self.places, self.values = self.places.compress(kept, 0), self.values.compress(kept, 0)

    def move(self, flow: Flow) -> None:
        height, width = flow.hidden.shape
        scale = np.array([width, height], np.float32) / self.size
        x, y = (self.places * scale).astype(np.int32).T
        pixels = y.clip(0, height - 1) * width + x.clip(0, width - 1)
        self.places += flow.shift.reshape(-1, 2).take(pixels, 0) / scale
        within = (self.places >= 0) & (self.places < self.size)
        self._keep(~flow.hidden.take(pixels) & within[:, 0] & within[:, 1])
        # Where a surface shrinks, its particles would pile up without end.
        cells = self._cells()
        self._keep(self.rng.random(len(cells), np.float32) * self._counts(cells)[cells] < CROWD)
        self._fill()

    def field(self) -> np.ndarray:
        cells = self._cells()
        counts = self._counts(cells)
        sums = np.array([np.bincount(cells, one, len(counts)) for one in self.values.T])
        return (sums / np.sqrt(counts)).astype(np.float32).reshape(self.shape)
