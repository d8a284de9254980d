"""`dataset.json`: what a data set is, and whether it may be passed on."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from surgsynth.config.load import from_storage
from surgsynth.files import read_json, write_json

FORMAT = 1
RECORD = "dataset.json"


class DatasetRecord(BaseModel):
    format: int = FORMAT
    surgsynth: str = Field(default_factory=lambda: version("surgsynth"))
    method: str
    images: int
    blank: int = 0
    seconds_per_image: float
    privacy: dict[str, int | float] | None = None
    recipe: dict[str, Any]
    # Whole frames of patients, patches of their tissue, or neither.
    real_content: Literal["frames", "tissue"] | None = None
    masks_from: Literal["scenes", "model"] = "scenes"
    # Of how many patients the real masks shaped it. Sets of 0.2.0 do not say.
    labelled_patients: int | Literal["all"] | None = None
    # Only a set of clips has one.
    frames_per_second: float | None = None

    @property
    def is_shareable(self) -> bool:
        return self.real_content is None

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, self.model_dump())

    @classmethod
    def read(cls, folder: Path) -> "DatasetRecord":
        stored = read_json(folder / RECORD)
        implied = {"real_content": real_content_of(stored.get("method", ""))}
        return from_storage(cls, implied | stored, folder / RECORD)


def real_content_of(method: str) -> Literal["tissue"] | None:
    return "tissue" if method == "lcsd" else None
