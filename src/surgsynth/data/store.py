"""Real frames at the working size, numbered so that no file name tells of a patient."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.data.arrays import RowFile
from surgsynth.data.images import read_rgb, write_png
from surgsynth.data.signature import signature
from surgsynth.data.sketch import SketchFile, sketch
from surgsynth.progress import in_threads


@dataclass(frozen=True)
class Record:
    patient: str
    origin: str
    image: np.ndarray
    mask: np.ndarray | None = None


class FrameStore:
    """One split. `index.csv` gives each frame's case (its patient's number) and its origin."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.signatures = RowFile(folder / "signatures.bin")
        self.sketches = SketchFile(folder / "sketches.bin")

    def write(self, records: Iterable[Record], threads: int = 1) -> None:
        """The records come in the natural order of their patients."""
        self.folder.mkdir(parents=True)
        cases: dict[str, int] = {}
        with (self.folder / "index.csv").open("w", encoding="utf-8", errors="replace") as file:
            index = csv.writer(file, lineterminator="\n")
            index.writerow(["case", "origin"])
            for record, its_signature, its_sketch in in_threads(
                self._save, enumerate(records), threads
            ):
                self.signatures.append(its_signature[None])
                self.sketches.append(its_sketch)
                index.writerow([cases.setdefault(record.patient, len(cases)), record.origin])

    def _save(self, numbered: tuple[int, Record]) -> tuple[Record, np.ndarray, np.ndarray]:
        number, record = numbered
        write_png(self.image_file(number), record.image)
        if record.mask is not None:
            write_png(self.mask_file(number), record.mask)
        return record, signature(record.image), sketch(record.image)

    @cached_property
    def cases(self) -> np.ndarray:
        return pd.read_csv(self.folder / "index.csv", usecols=["case"])["case"].to_numpy(int)

    def __len__(self) -> int:
        return len(self.cases)

    def image_file(self, number: int) -> Path:
        return self.folder / "images" / f"{number:07d}.png"

    def mask_file(self, number: int) -> Path:
        return self.folder / "masks" / f"{number:07d}.png"

    def image(self, number: int) -> np.ndarray:
        return read_rgb(self.image_file(number))

    def origins(self) -> list[str]:
        return pd.read_csv(self.folder / "index.csv", dtype=str)["origin"].tolist()
