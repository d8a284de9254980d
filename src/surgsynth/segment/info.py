"""`surgsynth.json` of a segmenter: all that is needed to run the weights beside it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from surgsynth.config.load import from_storage
from surgsynth.data.images import Shape
from surgsynth.errors import BadFile
from surgsynth.files import read_json, write_json

FORMAT = 1
INFO, WEIGHTS, ONNX = "surgsynth.json", "model.safetensors", "model.onnx"
BACKBONE, SNAP = "backbone", "snap"
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LONGEST_STRETCH = 4


class Preprocessing(BaseModel):
    """What the safetensors weights expect. The ONNX file does this itself, to bytes."""

    channels: Literal["RGB"] = "RGB"
    divide_by: int = 255
    mean: tuple[float, float, float] = IMAGENET[0]
    std: tuple[float, float, float] = IMAGENET[1]


class SegmenterInfo(BaseModel):
    format: int = FORMAT
    # `labeller`, `fast`, or one of the downstream table's.
    architecture: str
    encoder: str
    # The indices count from 0 without a gap, and are the network's channels.
    classes: dict[str, int]
    size: Shape
    preprocessing: Preprocessing = Preprocessing()
    # Of how many patients the real masks shaped it.
    labelled_patients: int = 0
    # A labeller's own: for each class of its head, the class that it counts as.
    counts_as: list[int] = []
    # The head's classes that make up each object, and the network that snaps their outlines.
    objects: list[list[int]] = []
    snap: str | None = None

    def input_shape(self, frame: Shape) -> Shape:
        """The whole frame, at the scale at which a centre crop of it was learnt."""
        scale = max(mine / its for mine, its in zip(self.size, frame, strict=True))
        width, height = (
            min(round(side * scale), LONGEST_STRETCH * max(self.size)) for side in frame
        )
        return width, height

    def write(self, folder: Path) -> None:
        write_json(folder / INFO, self.model_dump(mode="json"))

    @classmethod
    def read(cls, folder: Path) -> "SegmenterInfo":
        try:
            stored = read_json(folder / INFO)
        except BadFile:
            stored = None
        if not isinstance(stored, dict) or "classes" not in stored:
            fix = "name results/<study>/models/<domain>/segmenter, or the labeller beside it"
            raise BadFile(folder, f"is not a segmenter or a labeller; {fix}")
        return from_storage(cls, stored, folder / INFO)


def numbered(names: list[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}
