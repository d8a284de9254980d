"""A trained painter on disk. It holds weights and colour statistics, and no frame."""

from pathlib import Path
from typing import Literal

from surgsynth.config.load import from_storage
from surgsynth.config.sections import Section, Size
from surgsynth.files import read_json, write_json

FORMAT = 1
INFO, WEIGHTS, LOOKS = "surgsynth.json", "model.safetensors", "looks.npy"
CRITIC = "critic.safetensors"


class PainterInfo(Section):
    format: int = FORMAT
    architecture: Literal["painter"] = "painter"
    size: Size
    width: int
    levels: int
    critic: str

    def write(self, folder: Path) -> None:
        write_json(folder / INFO, self.model_dump())

    @classmethod
    def read(cls, folder: Path) -> "PainterInfo":
        return from_storage(cls, read_json(folder / INFO), folder / INFO)


def is_painter(folder: Path) -> bool:
    return (folder / LOOKS).is_file()
