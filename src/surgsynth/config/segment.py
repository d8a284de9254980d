"""The labeller's and the fast segmenter's settings. The defaults fit two CPU cores."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from surgsynth.config.sections import MethodName, Section, Training
from surgsynth.config.sources import Names

ShorterSide = Annotated[int, Field(ge=32, le=2048)]
Budgets = list[NonNegativeInt | Literal["all"]]


class Encoding(Section):
    """What is computed once for each image."""

    backbone: str = "facebook/dinov2-base"
    snap: str | None = "facebook/sam2.1-hiera-tiny"


class SelfTraining(Training):
    steps: PositiveInt = 200
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 2e-3
    warmup_steps: int = Field(default=20, ge=0)
    cosine_decay: bool = True
    rounds: NonNegativeInt = 4
    objects: Names = ["gallbladder", "tool"]
    small: Names = ["cystic_duct", "cystic_artery", "cystic_plate", "hepatocystic_triangle"]


class Labeller(SelfTraining, Encoding):
    side: ShorterSide = 252
    synthetic: MethodName = "simulated"
    scenes: PositiveInt = 600
    frames: PositiveInt = 600
    labelled_videos: Budgets | None = None
    seeds: list[int] | None = Field(default=None, min_length=1)


class FastTraining(Training):
    steps: PositiveInt = 1200
    batch_size: int = Field(default=8, ge=2)
    learning_rate: PositiveFloat = 2e-3
    warmup_steps: int = Field(default=50, ge=0)
    cosine_decay: bool = True
    # Tracked here, because batch norm sees only the part.
    accumulate: PositiveInt = 1
    encoder: str = "resnet18.a1_in1k"
    pretrained: bool = True
    pasted: Names = ["gauze", "tool"]


class FastSegmenter(FastTraining):
    side: ShorterSide = 160
    labelled_videos: Budgets = []


# With `base: tiny`, a study only tries its wiring: in seconds, and with no download.
TINY_DEFAULTS: dict[str, dict[str, Any]] = {
    "labeller": {"backbone": "random-dinov2", "snap": None, "side": 42, "scenes": 4}
    | {"steps": 2, "rounds": 1},
    "painter": {"critic": "random-dinov2-critic", "steps": 2, "batch_size": 2, "width": 4},
    "finisher": {"steps": 2, "batch_size": 2, "scenes": 4},
    "segmenter": {"encoder": "test_resnet", "pretrained": False, "side": 32, "steps": 2},
}
