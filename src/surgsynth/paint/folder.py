"""A trained painter on disk. It holds weights and colour statistics, and no frame."""

from pathlib import Path
from typing import Literal

from surgsynth.config.load import validated
from surgsynth.config.sections import Section, Size
from surgsynth.errors import BadFile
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
        stored = read_json(folder / INFO)
        if isinstance(stored, dict) and stored.get("format", 0) > FORMAT:
            raise BadFile(folder, "was saved by a newer surgsynth; upgrade to read it")
        return validated(cls, stored, str(folder / INFO))


def is_painter(folder: Path) -> bool:
    return (folder / LOOKS).is_file()
