"""Settings that say where data is and what its classes mean."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from surgsynth.config.sections import Section, Size

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(_listed)]


class Split(Section):
    val: Names = []
    test: Names = []


class Source(Section):
    path: UserPath
    layout: str | None = None
    labels: dict[str, Any] | UserPath | None = None
    # Finds the patient's name in a file's path below the folder.
    patient: re.Pattern[str] | None = None
    split: Split | None = None
    exclude: Names = []
    inverse_depth: bool = False
    # Only a few patients and files, as in a trial.
    sample: bool = False
    licence: str | None = Field(default=None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, value: Any) -> Any:
        return {"path": str(value)} if isinstance(value, str | int | Path) else value


class ClassMatch(Section):
    """The real and scene classes that count as one scored class. Both default to its name."""

    real: Names | None = None
    scenes: Names | None = None


class Phantom(Section):
    videos: int = Field(default=10, ge=2)
    frames_per_video: PositiveInt = 20


class Domain(Section):
    frames: Annotated[list[Source], BeforeValidator(_listed)] = []
    phantom: Phantom | None = None
    labelled: Source | None = None
    scenes: Source | None = None
    clips: Source | None = None
    scene_count: PositiveInt | None = None
    size: Size | None = None
    prompt: str | None = None
    classes: dict[str, Annotated[ClassMatch, BeforeValidator(lambda match: match or {})]] = {}

    @model_validator(mode="after")
    def _complete(self) -> "Domain":
        if bool(self.frames) == bool(self.phantom):
            raise ValueError("give either `frames` (a folder of frames or videos) or `phantom`")
        if (self.labelled or self.phantom) and not self.classes:
            raise ValueError("scoring needs `classes`, such as {gallbladder: {}, tool: {}}")
        if "other" in self.classes:
            raise ValueError("the class `other` is implied: it takes whatever is not listed")
        return self
