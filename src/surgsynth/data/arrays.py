"""An array on disk that grows row by row and is read in pieces, so memory stays flat."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from surgsynth.files import read_json, write_json


class RowFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = path.with_suffix(".json")

    def append(self, rows: np.ndarray) -> None:
        if not self.header.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_json(self.header, {"dtype": rows.dtype.str, "shape": rows.shape[1:]})
        with self.path.open("ab") as file:
            file.write(rows.tobytes())

    @cached_property
    def _row(self) -> np.dtype:
        header = read_json(self.header)
        return np.dtype((header["dtype"], tuple(header["shape"])))

    def __len__(self) -> int:
        return self.path.stat().st_size // self._row.itemsize if self.path.exists() else 0

    def read(self, start: int = 0, count: int = -1) -> np.ndarray:
        return np.fromfile(self.path, self._row, count, offset=start * self._row.itemsize)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read(index, 1)[0]

    def take(self, indices: Sequence[int]) -> np.ndarray:
        return np.stack([self[index] for index in indices])

    def chunks(self, size: int = 1024) -> Iterator[np.ndarray]:
        return (self.read(start, size) for start in range(0, len(self), size))
