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
from surgsynth.data.signature import COPY_SIMILARITY, nearest, signature
from surgsynth.errors import Finding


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

    def write(self, records: Iterable[Record]) -> None:
        """The records come in the natural order of their patients."""
        self.folder.mkdir(parents=True)
        cases: dict[str, int] = {}
        with (self.folder / "index.csv").open("w", encoding="utf-8", errors="replace") as file:
            index = csv.writer(file, lineterminator="\n")
            index.writerow(["case", "origin"])
            for number, record in enumerate(records):
                write_png(self.image_file(number), record.image)
                if record.mask is not None:
                    write_png(self.mask_file(number), record.mask)
                self.signatures.append(signature(record.image)[None])
                index.writerow([cases.setdefault(record.patient, len(cases)), record.origin])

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

    def copies_of(self, held_out: "FrameStore") -> list[Finding]:
        """Frames of this store that show the same picture as a held-out frame."""
        pairs = []
        for chunk_number, chunk in enumerate(held_out.signatures.chunks(1024)):
            similarity, match = nearest(chunk, self.signatures.chunks())
            for i in np.flatnonzero(similarity > COPY_SIMILARITY):
                pairs.append((match[i], chunk_number * 1024 + i))
        if not pairs:
            return []
        mine, theirs = (pd.read_csv(s.folder / "index.csv")["origin"] for s in (self, held_out))
        return [Finding(mine[i], f"is a copy of the held-out {theirs[j]}") for i, j in pairs]
